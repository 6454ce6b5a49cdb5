// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ip link add link DEV type ipoib: a parent on an Ethernet device, or a child of a parent. */
#include "ipoib.h"

static const struct nla_policy ipoib_policy[IFLA_IPOIB_MAX + 1] = {
	[IFLA_IPOIB_PKEY] = { .type = NLA_U16 },
	[IFLA_IPOIB_MODE] = NLA_POLICY_MAX(NLA_U16, IPOIB_MODE_CONNECTED),
	[IFLA_IPOIB_UMCAST] = { .type = NLA_U16 },
};

static u16 ipoib_attribute(struct nlattr *data[], int type, u16 otherwise)
{
	return data && data[type] ? nla_get_u16(data[type]) : otherwise;
}

static bool ipoib_take_address(const struct nlattr *attr, const struct ipoib_address **address)
{
	*address = attr ? nla_data(attr) : NULL;
	return !attr || nla_len(attr) >= (int)sizeof(**address);
}

static int ipoib_validate(struct nlattr *tb[], struct nlattr *data[],
			  struct netlink_ext_ack *extack)
{
	if (!ipoib_full_pkey(ipoib_attribute(data, IFLA_IPOIB_PKEY, IPOIB_DEFAULT_PKEY))) {
		NL_SET_ERR_MSG_MOD(extack, "0 and 0x8000 are not P_Keys");
		return -EINVAL;
	}
	return 0;
}

static int ipoib_plan_on(struct net_device *link, struct ipoib_plan *plan,
			 struct netlink_ext_ack *extack)
{
	if (!link) {
		NL_SET_ERR_MSG_MOD(extack, "The link does not exist");
		return -ENODEV;
	}

	if (!ipoib_is_ours(link)) {
		if (ipoib_roce_plan_on(link, plan))
			return 0;
		NL_SET_ERR_MSG_MOD(extack,
				   "The link has no RoCE device; first type: rdma link add rxe0 type rxe netdev DEV");
		return -ENODEV;
	}

	if (ipoib_priv(link)->parent) {
		NL_SET_ERR_MSG_MOD(extack, "A child cannot have children; name its parent");
		return -EINVAL;
	}
	ipoib_plan_child(link, plan);
	return 0;
}

static int ipoib_make_link(struct net *link_net, struct net_device *dev, struct nlattr *tb[],
			   struct nlattr *data[], struct netlink_ext_ack *extack)
{
	struct ipoib_plan plan = {
		.origin = IPOIB_BY_NETLINK,
		.mtu = tb[IFLA_MTU] ? nla_get_u32(tb[IFLA_MTU]) : 0,
		.connected = ipoib_attribute(data, IFLA_IPOIB_MODE, IPOIB_MODE_DATAGRAM),
		.umcast = ipoib_attribute(data, IFLA_IPOIB_UMCAST, 0),
	};
	int err;

	if (!tb[IFLA_LINK]) {
		NL_SET_ERR_MSG_MOD(extack, "Name a link: ip link add link DEV name ib0 type ipoib");
		return -EINVAL;
	}
	if (!ipoib_take_address(tb[IFLA_ADDRESS], &plan.address) ||
	    !ipoib_take_address(tb[IFLA_BROADCAST], &plan.broadcast)) {
		NL_SET_ERR_MSG_MOD(extack, "An IPoIB address has 20 bytes");
		return -EINVAL;
	}
	if (plan.broadcast && !ipoib_is_group(plan.broadcast)) {
		NL_SET_ERR_MSG_MOD(extack, "The broadcast address must end in a multicast GID");
		return -EINVAL;
	}

	err = ipoib_plan_on(__dev_get_by_index(link_net, nla_get_u32(tb[IFLA_LINK])), &plan,
			    extack);
	if (err)
		return err;

	plan.pkey = ipoib_full_pkey(ipoib_attribute(data, IFLA_IPOIB_PKEY, plan.pkey));
	return ipoib_register(dev, &plan, extack);
}
COMPAT_DEFINE_NEWLINK(ipoib_newlink, ipoib_make_link)

static int ipoib_changelink(struct net_device *dev, struct nlattr *tb[], struct nlattr *data[],
			    struct netlink_ext_ack *extack)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	u16 pkey = priv->rn->pkey;
	int err;

	if (ipoib_full_pkey(ipoib_attribute(data, IFLA_IPOIB_PKEY, pkey)) != pkey)
		NL_SET_ERR_MSG_MOD(extack, "The P_Key stays as it is; add a child with the new one");

	err = ipoib_set_connected(priv, ipoib_attribute(data, IFLA_IPOIB_MODE,
							ipoib_link_connected(priv->link)), extack);
	if (err)
		return err;

	WRITE_ONCE(priv->umcast, !!ipoib_attribute(data, IFLA_IPOIB_UMCAST, priv->umcast));
	ipoib_update(priv);
	return 0;
}

/* An interface that came with its device goes only with it. */
static void ipoib_dellink(struct net_device *dev, struct list_head *doomed)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	if (priv->origin != IPOIB_BY_DEVICE_ADD)
		ipoib_unregister(priv, doomed);
}

static size_t ipoib_get_size(const struct net_device *dev)
{
	return IFLA_IPOIB_MAX * nla_total_size(sizeof(u16));
}

static int ipoib_fill_info(struct sk_buff *skb, const struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	return nla_put_u16(skb, IFLA_IPOIB_PKEY, priv->rn->pkey) ?:
	       nla_put_u16(skb, IFLA_IPOIB_MODE, ipoib_link_connected(priv->link)) ?:
	       nla_put_u16(skb, IFLA_IPOIB_UMCAST, READ_ONCE(priv->umcast));
}

static struct net *ipoib_get_link_net(const struct net_device *dev)
{
	return dev_net(ipoib_priv(dev)->parent ?: dev);
}

/* The provider is not known yet. Its ib_dev_init() says how many it uses. */
static unsigned int ipoib_get_num_tx_queues(void)
{
	return min(num_possible_cpus(), 4096U);
}

struct rtnl_link_ops ipoib_link_ops __read_mostly = {
	.kind = IPOIB_KIND,
	.netns_refund = true,
	.priv_size = sizeof(struct ipoib_rdma_netdev),
	.setup = ipoib_setup,
	.maxtype = IFLA_IPOIB_MAX,
	.policy = ipoib_policy,
	.validate = ipoib_validate,
	.newlink = ipoib_newlink,
	.changelink = ipoib_changelink,
	.dellink = ipoib_dellink,
	.get_size = ipoib_get_size,
	.fill_info = ipoib_fill_info,
	.get_link_net = ipoib_get_link_net,
	.get_num_tx_queues = ipoib_get_num_tx_queues,
};
