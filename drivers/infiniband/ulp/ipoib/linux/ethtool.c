// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/ethtool.h>

#include "ipoib.h"

#define IPOIB_STAT(name)	{ #name, offsetof(struct rtnl_link_stats64, name) }

static const struct {
	char name[ETH_GSTRING_LEN];
	size_t offset;
} ipoib_stats[] = {
	IPOIB_STAT(rx_packets),
	IPOIB_STAT(tx_packets),
	IPOIB_STAT(rx_bytes),
	IPOIB_STAT(tx_bytes),
	IPOIB_STAT(tx_errors),
	IPOIB_STAT(rx_dropped),
	IPOIB_STAT(tx_dropped),
	IPOIB_STAT(multicast),
};

static void ipoib_get_drvinfo(struct net_device *dev, struct ethtool_drvinfo *info)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	struct ib_device *device = priv->hca->device;

	BUILD_BUG_ON(sizeof(info->fw_version) < IB_FW_VERSION_NAME_MAX);
	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
	strscpy(info->version, priv->ops == &ipoib_plain_ops ? "plain" : "accelerated",
		sizeof(info->version));
	ib_get_device_fw_str(device, info->fw_version);
	/* A software device is on no bus. */
	strscpy(info->bus_info, dev_name(device->dev.parent ?: &device->dev),
		sizeof(info->bus_info));
}

static int ipoib_get_link_ksettings(struct net_device *dev, struct ethtool_link_ksettings *link)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	link->base.speed = SPEED_UNKNOWN;
	link->base.duplex = DUPLEX_UNKNOWN;
	link->base.port = PORT_OTHER;
	if (!netif_carrier_ok(dev))
		return 0;

	link->base.duplex = DUPLEX_FULL;
	link->base.autoneg = AUTONEG_ENABLE;
	link->base.phy_address = U8_MAX;
	link->base.speed = priv->port_ops->speed(priv);
	return 0;
}

static int ipoib_get_coalesce(struct net_device *dev, struct ethtool_coalesce *coalesce,
			      struct kernel_ethtool_coalesce *kernel,
			      struct netlink_ext_ack *extack)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	coalesce->rx_coalesce_usecs = priv->coalesce_usecs;
	coalesce->rx_max_coalesced_frames = priv->coalesce_frames;
	return 0;
}

static int ipoib_set_coalesce(struct net_device *dev, struct ethtool_coalesce *coalesce,
			      struct kernel_ethtool_coalesce *kernel,
			      struct netlink_ext_ack *extack)
{
	u32 usecs = coalesce->rx_coalesce_usecs, frames = coalesce->rx_max_coalesced_frames;
	struct ipoib_priv *priv = ipoib_priv(dev);
	struct ib_cq *cq = priv->rn->recv_cq;
	int err;

	if (usecs > U16_MAX || frames > U16_MAX) {
		NL_SET_ERR_MSG_MOD(extack, "rx-usecs and rx-frames are at most 65535");
		return -EINVAL;
	}

	/* They are upper bounds, which a device that delays no completion keeps. */
	err = cq ? rdma_set_cq_moderation(cq, frames, usecs) : 0;
	if (err && err != -EOPNOTSUPP) {
		NL_SET_ERR_MSG_MOD(extack, "The RDMA device does not moderate completions so");
		return err;
	}

	priv->coalesce_usecs = usecs;
	priv->coalesce_frames = frames;
	return 0;
}

static int ipoib_get_sset_count(struct net_device *dev, int set)
{
	return set == ETH_SS_STATS ? ARRAY_SIZE(ipoib_stats) : -EOPNOTSUPP;
}

static void ipoib_get_strings(struct net_device *dev, u32 set, u8 *names)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(ipoib_stats); i++)
		ethtool_sprintf(&names, "%s", ipoib_stats[i].name);
}

static void ipoib_get_ethtool_stats(struct net_device *dev, struct ethtool_stats *request,
				    u64 *values)
{
	struct rtnl_link_stats64 stats;
	unsigned int i;

	dev_get_stats(dev, &stats);
	for (i = 0; i < ARRAY_SIZE(ipoib_stats); i++)
		values[i] = *(u64 *)((void *)&stats + ipoib_stats[i].offset);
}

const struct ethtool_ops ipoib_ethtool_ops = {
	.supported_coalesce_params = ETHTOOL_COALESCE_RX_USECS | ETHTOOL_COALESCE_RX_MAX_FRAMES,
	.get_drvinfo = ipoib_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = ipoib_get_link_ksettings,
	.get_coalesce = ipoib_get_coalesce,
	.set_coalesce = ipoib_set_coalesce,
	.get_sset_count = ipoib_get_sset_count,
	.get_strings = ipoib_get_strings,
	.get_ethtool_stats = ipoib_get_ethtool_stats,
};
