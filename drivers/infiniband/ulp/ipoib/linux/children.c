// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a child has from its parent, and shares with its siblings. All under RTNL. */
#include <net/addrconf.h>

#include "ipoib.h"

void ipoib_plan_child(struct net_device *parent, struct ipoib_plan *plan)
{
	struct ipoib_priv *priv = ipoib_priv(parent);

	plan->parent = parent;
	plan->hca = priv->hca;
	plan->port = priv->rn->rn.port_num;
	plan->port_ops = priv->port_ops;
	plan->lower = priv->rn->lower;
	plan->pkey = priv->rn->pkey;
}

/* A VIF's state is its owner's business. */
void ipoib_children_follow_state(struct ipoib_priv *parent)
{
	struct ipoib_priv *child;

	list_for_each_entry(child, &ipoib_interfaces, node) {
		if (child->parent != parent->dev || child->vif_owner)
			continue;
		if (parent->dev->flags & IFF_UP)
			dev_open(child->dev, NULL);
		else
			dev_close(child->dev);
	}
}

void ipoib_children_follow_gid(struct ipoib_priv *parent)
{
	struct ipoib_priv *child;

	list_for_each_entry(child, &ipoib_interfaces, node) {
		if (child->parent != parent->dev)
			continue;
		child->own_gid = false;
		child->gid_awaited = false;
		ipoib_update(child);
	}
}

static bool ipoib_has_older_twin(const struct ipoib_priv *priv)
{
	const struct ipoib_priv *other;

	list_for_each_entry(other, &ipoib_interfaces, node) {
		if (other == priv)
			break;
		if (!other->vif_owner && other->rn->lower == priv->rn->lower &&
		    other->rn->pkey == priv->rn->pkey &&
		    ipoib_same_gid(ipoib_dev_address(other->dev), ipoib_dev_address(priv->dev)))
			return true;
	}
	return false;
}

/*
 * IPv6 makes its link-local address from the GID. Of the interfaces with one GID
 * in one partition, all but the first would lose theirs to DAD.
 */
void ipoib_avoid_shared_link_local(struct ipoib_priv *priv)
{
	struct inet6_dev *idev = __in6_dev_get(priv->dev);

	if (idev && idev->cnf.addr_gen_mode == IN6_ADDR_GEN_MODE_EUI64 &&
	    ipoib_has_older_twin(priv))
		WRITE_ONCE(idev->cnf.addr_gen_mode, IN6_ADDR_GEN_MODE_RANDOM);
}
