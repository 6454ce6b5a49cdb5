// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The files in /sys/class/net/ib0/. */
#include <linux/module.h>

#include "ipoib.h"

static const char * const ipoib_modes[] = {
	[IPOIB_MODE_DATAGRAM] = "datagram",
	[IPOIB_MODE_CONNECTED] = "connected",
};

static struct ipoib_priv *ipoib_priv_of(struct device *device)
{
	return ipoib_priv(to_net_dev(device));
}

/* Scripts may count on Linux's leniency: what follows the number is ignored, and none is 0. */
static s64 ipoib_number(const char *buf)
{
	return simple_strtoll(skip_spaces(buf), NULL, 0);
}

/*
 * Runs @change under RTNL. Whoever removes the interface holds RTNL while it waits
 * for this file's users, and even rtnl_unlock() may take RTNL again, to wait for a
 * deleted child. So this call stops counting as a user, and pins the module itself.
 */
static ssize_t ipoib_store(struct device *device, struct device_attribute *attr,
			   int (*change)(struct ipoib_priv *priv, int value), int value,
			   size_t count)
{
	struct net_device *dev = to_net_dev(device);
	struct kernfs_node *file;
	int err = -ENODEV;

	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	file = sysfs_break_active_protection(&device->kobj, &attr->attr);
	if (!file)
		goto put_module;

	rtnl_lock();
	if (dev->reg_state == NETREG_REGISTERED)
		err = ns_capable(dev_net(dev)->user_ns, CAP_NET_ADMIN) ?
		      change(ipoib_priv(dev), value) : -EPERM;
	rtnl_unlock();

	sysfs_unbreak_active_protection(file);
put_module:
	module_put(THIS_MODULE);
	return err ?: count;
}

static ssize_t mode_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n",
			  ipoib_modes[ipoib_link_connected(ipoib_priv_of(device)->link)]);
}

static int ipoib_change_mode(struct ipoib_priv *priv, int mode)
{
	int err = ipoib_set_connected(priv, mode == IPOIB_MODE_CONNECTED, NULL);

	if (!err)
		netdev_state_change(priv->dev);
	return err;
}

static ssize_t mode_store(struct device *device, struct device_attribute *attr,
			  const char *buf, size_t count)
{
	int mode = sysfs_match_string(ipoib_modes, buf);

	return mode < 0 ? mode : ipoib_store(device, attr, ipoib_change_mode, mode, count);
}
static DEVICE_ATTR_RW(mode);

static ssize_t pkey_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0x%04x\n", ipoib_priv_of(device)->rn->pkey);
}
static DEVICE_ATTR_RO(pkey);

static ssize_t umcast_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(ipoib_priv_of(device)->umcast));
}

static int ipoib_change_umcast(struct ipoib_priv *priv, int value)
{
	WRITE_ONCE(priv->umcast, value);
	ipoib_update(priv);
	return 0;
}

static ssize_t umcast_store(struct device *device, struct device_attribute *attr,
			    const char *buf, size_t count)
{
	return ipoib_store(device, attr, ipoib_change_umcast, !!ipoib_number(buf), count);
}
static DEVICE_ATTR_RW(umcast);

static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", ipoib_priv_of(device)->parent->name);
}
static DEVICE_ATTR_RO(parent);

static struct ipoib_priv *ipoib_find_child(struct ipoib_priv *parent, u16 pkey)
{
	struct ipoib_priv *priv;

	list_for_each_entry(priv, &ipoib_interfaces, node)
		if (priv->parent == parent->dev && priv->origin == IPOIB_BY_SYSFS &&
		    priv->rn->pkey == pkey)
			return priv;
	return NULL;
}

static int ipoib_create_child(struct ipoib_priv *parent, int value)
{
	struct ipoib_plan plan = { .origin = IPOIB_BY_SYSFS };
	char name[IFNAMSIZ];

	ipoib_plan_child(parent->dev, &plan);
	plan.pkey = ipoib_full_pkey(value);
	if (plan.pkey == parent->rn->pkey || ipoib_find_child(parent, plan.pkey))
		return -ENOTUNIQ;

	/* Tools look for the name with the value as they wrote it. */
	snprintf(name, sizeof(name), "%.10s.%04x", parent->dev->name, (u16)value);
	return PTR_ERR_OR_ZERO(ipoib_create(name, dev_net(parent->dev), &plan));
}

static int ipoib_delete_child(struct ipoib_priv *parent, int value)
{
	struct ipoib_priv *child = ipoib_find_child(parent, ipoib_full_pkey(value));
	LIST_HEAD(doomed);

	if (!child)
		return -ENODEV;

	ipoib_unregister(child, &doomed);
	unregister_netdevice_many(&doomed);
	return 0;
}

static ssize_t create_child_store(struct device *device, struct device_attribute *attr,
				  const char *buf, size_t count)
{
	s64 value = ipoib_number(buf);

	if (!ipoib_full_pkey(value))
		return -EINVAL;
	return ipoib_store(device, attr, ipoib_create_child, value, count);
}
static DEVICE_ATTR_WO(create_child);

static ssize_t delete_child_store(struct device *device, struct device_attribute *attr,
				  const char *buf, size_t count)
{
	s64 value = ipoib_number(buf);

	if (!ipoib_full_pkey(value))
		return -EINVAL;
	return ipoib_store(device, attr, ipoib_delete_child, value, count);
}
static DEVICE_ATTR_WO(delete_child);

static struct attribute *ipoib_attributes[] = {
	&dev_attr_mode.attr,
	&dev_attr_pkey.attr,
	&dev_attr_umcast.attr,
	&dev_attr_parent.attr,
	&dev_attr_create_child.attr,
	&dev_attr_delete_child.attr,
	NULL
};

/* As in Linux, a child that netlink made has none of them. */
static umode_t ipoib_attribute_mode(struct kobject *kobj, struct attribute *attr, int index)
{
	struct ipoib_priv *priv = ipoib_priv_of(kobj_to_dev(kobj));

	if (!priv->parent)
		return attr == &dev_attr_parent.attr ? 0 : attr->mode;
	if (priv->origin != IPOIB_BY_SYSFS || attr == &dev_attr_create_child.attr ||
	    attr == &dev_attr_delete_child.attr)
		return 0;
	return attr->mode;
}

const struct attribute_group ipoib_sysfs_group = {
	.attrs = ipoib_attributes,
	.is_visible = ipoib_attribute_mode,
};
