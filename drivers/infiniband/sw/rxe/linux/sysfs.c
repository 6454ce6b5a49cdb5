// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The paths by which tools get from an RDMA device to its interface, and back:
 *
 *   /sys/class/infiniband/rxe0/device/net/eth0
 *   /sys/class/net/eth0/device/infiniband/rxe0
 *
 * On an adapter, `device` is the parent of both. Ours is a plain directory, and
 * the device has no parent: SMC takes any parent for a PCI device, and with the
 * NIC as parent udev would rename us and UCX would take us for that NIC.
 *
 * An interface with no parent gets a link to that directory. Where it has one,
 * the parent gets the `infiniband` link, unless a real RDMA driver may come to
 * need that name. The links are a convenience, so failing to make one is no error.
 *
 * An InfiniBand device has none of this, since its interface is an ib0. It has a
 * parent of its own, /sys/devices/rxe_ib.N, without which `ethtool -i` crashes
 * in Linux's ib_ipoib.
 */
#include <linux/pci.h>

#include "rxe.h"

static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *buf)
{
	struct rxe_host_device *rxe = rdma_device_to_drv_device(device, struct rxe_host_device, ib);
	ssize_t bytes;

	rcu_read_lock();
	bytes = sysfs_emit(buf, "%s\n", READ_ONCE(rxe->netdev)->name);
	rcu_read_unlock();
	return bytes;
}
static DEVICE_ATTR_RO(parent);

/* Tools such as node_exporter pass over a device that lacks these two. */
static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "rxe\n");
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "rxepp\n");
}
static DEVICE_ATTR_RO(board_id);

static struct attribute *rxe_attributes[] = {
	&dev_attr_parent.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_board_id.attr,
	NULL
};

static const struct attribute_group rxe_attribute_group = {
	.attrs = rxe_attributes,
};

static void rxe_link_make(struct rxe_sysfs_link *link, struct device *owner, struct kobject *folder,
			  const char *name, struct kobject *target)
{
	if (sysfs_create_link_nowarn(folder, target, name))
		return;
	link->owner = get_device(owner);
	link->folder = folder;
	strscpy(link->name, name, sizeof(link->name));
}

/* A device that has gone has taken its links with it. */
static void rxe_link_remove(struct rxe_sysfs_link *link)
{
	if (link->owner && device_is_registered(link->owner))
		sysfs_remove_link(link->folder, link->name);
	put_device(link->owner);
	link->owner = NULL;
}

static bool rxe_may_do_rdma(const struct device *nic)
{
	return dev_is_pci(nic) || !nic->bus || !strcmp(nic->bus->name, "auxiliary");
}

void rxe_sysfs_unlink(struct rxe_host_device *rxe)
{
	ASSERT_RTNL();
	rxe_link_remove(&rxe->sysfs.to_netdev);
	rxe_link_remove(&rxe->sysfs.to_ib);
	rxe_link_remove(&rxe->sysfs.from_netdev);
}

static bool rxe_may_link(const struct rxe_host_device *rxe)
{
	return !rxe_is_infiniband(rxe) && !READ_ONCE(rxe->leaving) &&
	       rxe->netdev->reg_state == NETREG_REGISTERED;
}

/* Makes the link to the interface, under the name that it has now. */
void rxe_sysfs_link_netdev(struct rxe_host_device *rxe)
{
	ASSERT_RTNL();
	rxe_link_remove(&rxe->sysfs.to_netdev);
	if (rxe_may_link(rxe))
		rxe_link_make(&rxe->sysfs.to_netdev, &rxe->ib.dev, rxe->sysfs.net,
			      rxe->netdev->name, &rxe->netdev->dev.kobj);
}

/* Makes all the links. Only in a client's callback does the device's name hold still. */
void rxe_sysfs_link(struct rxe_host_device *rxe)
{
	struct device *netdev = &rxe->netdev->dev, *nic = netdev->parent, *ib = &rxe->ib.dev;
	struct rxe_sysfs *sysfs = &rxe->sysfs;

	rxe_sysfs_unlink(rxe);
	if (!rxe_may_link(rxe))
		return;

	rxe_sysfs_link_netdev(rxe);
	rxe_link_make(&sysfs->to_ib, ib, sysfs->infiniband, dev_name(ib), &ib->kobj);
	if (!nic)
		rxe_link_make(&sysfs->from_netdev, netdev, &netdev->kobj, "device", sysfs->device);
	else if (!rxe_may_do_rdma(nic))
		rxe_link_make(&sysfs->from_netdev, nic, &nic->kobj, "infiniband", sysfs->infiniband);
}

/* Before any client sees the device, and again when it moves to another namespace. */
static int rxe_make_folders(struct ib_device *ib)
{
	struct rxe_sysfs *sysfs = &to_rxe(ib)->sysfs;

	if (ib->dev.parent)
		return 0;
	if (!sysfs->device)
		sysfs->device = kobject_create_and_add("device", &ib->dev.kobj);
	if (!sysfs->device)
		return -ENOMEM;
	sysfs->net = sysfs->net ?: kobject_create_and_add("net", sysfs->device);
	sysfs->infiniband = sysfs->infiniband ?: kobject_create_and_add("infiniband", sysfs->device);
	return sysfs->net && sysfs->infiniband ? 0 : -ENOMEM;
}

static void rxe_release_parent(struct device *parent)
{
	kfree(to_pci_dev(parent));
}

/* It lies within an empty struct pci_dev, so that SMC reads zeros and not its neighbours. */
int rxe_sysfs_add_parent(struct rxe_host_device *rxe)
{
	static atomic_t serial;
	struct pci_dev *frame = kzalloc(sizeof(*frame), GFP_KERNEL);
	int err;

	if (!frame)
		return -ENOMEM;
	device_initialize(&frame->dev);
	frame->dev.release = rxe_release_parent;
	err = dev_set_name(&frame->dev, "rxe_ib.%u", atomic_fetch_inc(&serial)) ?:
	      device_add(&frame->dev);
	if (err)
		put_device(&frame->dev);
	else
		rxe->ib.dev.parent = &frame->dev;
	return err;
}

/* The folders hold the device, so they must go before it can. */
void rxe_sysfs_cleanup(struct rxe_host_device *rxe)
{
	if (rxe->ib.dev.parent)
		device_unregister(rxe->ib.dev.parent);
	rxe->ib.dev.parent = NULL;
	kobject_put(rxe->sysfs.infiniband);
	kobject_put(rxe->sysfs.net);
	kobject_put(rxe->sysfs.device);
}

const struct ib_device_ops rxe_sysfs_ops = {
	.device_group = &rxe_attribute_group,
	.enable_driver = rxe_make_folders,
};
