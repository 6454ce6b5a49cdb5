// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/ethtool.h>

#include "eipoib.h"

static const char eipoib_census_names[][ETH_GSTRING_LEN] = { "vifs", "groups", "groups_refused" };

static const struct {
	char name[ETH_GSTRING_LEN];
	enum eipoib_direction direction;
	enum eipoib_fate fate;
} eipoib_drops[] = {
	{ "tx_bad_protocol", EIPOIB_TX, EIPOIB_BAD_PROTOCOL },
	{ "tx_malformed", EIPOIB_TX, EIPOIB_MALFORMED },
	{ "tx_no_destination", EIPOIB_TX, EIPOIB_NO_DESTINATION },
	{ "tx_vif_limit", EIPOIB_TX, EIPOIB_TABLE_FULL },
	{ "tx_backlog_full", EIPOIB_TX, EIPOIB_BACKLOG_FULL },
	{ "tx_too_long", EIPOIB_TX, EIPOIB_TOO_LONG },
	{ "tx_loop", EIPOIB_TX, EIPOIB_LOOP },
	{ "tx_no_link", EIPOIB_TX, EIPOIB_NO_LINK },
	{ "tx_no_memory", EIPOIB_TX, EIPOIB_NO_MEMORY },
	{ "rx_bad_protocol", EIPOIB_RX, EIPOIB_BAD_PROTOCOL },
	{ "rx_malformed", EIPOIB_RX, EIPOIB_MALFORMED },
	{ "rx_no_destination", EIPOIB_RX, EIPOIB_NO_DESTINATION },
	{ "rx_peer_limit", EIPOIB_RX, EIPOIB_TABLE_FULL },
	{ "rx_too_long", EIPOIB_RX, EIPOIB_TOO_LONG },
	{ "rx_no_link", EIPOIB_RX, EIPOIB_NO_LINK },
	{ "rx_no_memory", EIPOIB_RX, EIPOIB_NO_MEMORY },
};

static void eipoib_get_drvinfo(struct net_device *dev, struct ethtool_drvinfo *info)
{
	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
}

static int eipoib_get_link_ksettings(struct net_device *dev, struct ethtool_link_ksettings *link)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	return __ethtool_get_link_ksettings(priv->pif, link);
}

static int eipoib_get_sset_count(struct net_device *dev, int set)
{
	if (set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	return ARRAY_SIZE(eipoib_census_names) + ARRAY_SIZE(eipoib_drops);
}

static void eipoib_get_strings(struct net_device *dev, u32 set, u8 *names)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(eipoib_census_names); i++)
		ethtool_sprintf(&names, "%s", eipoib_census_names[i]);
	for (i = 0; i < ARRAY_SIZE(eipoib_drops); i++)
		ethtool_sprintf(&names, "%s", eipoib_drops[i].name);
}

static void eipoib_get_ethtool_stats(struct net_device *dev, struct ethtool_stats *stats,
				     u64 *values)
{
	struct eipoib_priv *priv = netdev_priv(dev);
	struct eipoib_census census;
	size_t i;

	eipoib_core_census(priv->core, &census);
	*values++ = census.stations;
	*values++ = census.groups;
	*values++ = census.groups_refused;
	for (i = 0; i < ARRAY_SIZE(eipoib_drops); i++)
		*values++ = atomic_long_read(&priv->drops[eipoib_drops[i].direction]
							 [eipoib_drops[i].fate]);
}

const struct ethtool_ops eipoib_ethtool_ops = {
	.get_drvinfo = eipoib_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = eipoib_get_link_ksettings,
	.get_sset_count = eipoib_get_sset_count,
	.get_strings = eipoib_get_strings,
	.get_ethtool_stats = eipoib_get_ethtool_stats,
};
