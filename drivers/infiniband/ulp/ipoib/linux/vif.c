// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* <rdma/e_ipoib.h>: interfaces that an upper driver owns. */
#include "ipoib.h"

int ipoib_pif_claim(struct net_device *dev, struct netlink_ext_ack *extack)
{
	struct ipoib_priv *priv;

	if (!ipoib_is_ours(dev)) {
		NL_SET_ERR_MSG_MOD(extack, "The link is not an IPoIB interface");
		return -ENODEV;
	}

	/* Whoever is given a child is given one P_Key, and VIFs can have any. */
	priv = ipoib_priv(dev);
	if (priv->parent) {
		NL_SET_ERR_MSG_MOD(extack, "The link is a child; name its parent");
		return -EINVAL;
	}
	if (priv->is_pif) {
		NL_SET_ERR_MSG_MOD(extack, "The link has an Ethernet interface already");
		return -EBUSY;
	}

	priv->is_pif = true;
	return priv->rn->pkey;
}
EXPORT_SYMBOL_GPL(ipoib_pif_claim);

void ipoib_pif_release(struct net_device *pif)
{
	ipoib_priv(pif)->is_pif = false;
}
EXPORT_SYMBOL_GPL(ipoib_pif_release);

struct net_device *ipoib_pif_lower(const struct net_device *pif)
{
	return ipoib_priv(pif)->rn->lower;
}
EXPORT_SYMBOL_GPL(ipoib_pif_lower);

/* Each joins the partition's broadcast group. */
unsigned int ipoib_pif_partition_places(const struct net_device *pif)
{
	return ipoib_priv(pif)->hca->device->attrs.max_mcast_qp_attach ?: UINT_MAX;
}
EXPORT_SYMBOL_GPL(ipoib_pif_partition_places);

unsigned int ipoib_pif_datagram_mtu(const struct net_device *pif)
{
	return READ_ONCE(ipoib_priv(pif)->outcome.datagram_mtu);
}
EXPORT_SYMBOL_GPL(ipoib_pif_datagram_mtu);

struct net_device *ipoib_vif_create(struct net_device *pif, struct net *net, const char *name,
				    u16 pkey, struct ipoib_vif_owner *owner)
{
	struct ipoib_plan plan = {
		.origin = IPOIB_BY_UPPER,
		.connected = ipoib_link_connected(ipoib_priv(pif)->link),
	};
	struct net_device *vif;

	ipoib_plan_child(pif, &plan);
	plan.pkey = ipoib_full_pkey(pkey);
	if (!plan.pkey)
		return ERR_PTR(-EINVAL);

	vif = ipoib_create(name, net, &plan);
	if (!IS_ERR(vif))
		ipoib_priv(vif)->vif_owner = owner;
	return vif;
}
EXPORT_SYMBOL_GPL(ipoib_vif_create);

void ipoib_vif_destroy(struct net_device *vif, struct list_head *doomed)
{
	ipoib_unregister(ipoib_priv(vif), doomed);
}
EXPORT_SYMBOL_GPL(ipoib_vif_destroy);
