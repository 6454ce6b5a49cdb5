// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which path the loaded ib_ipoib takes, seen from the provider's side and from ethtool's. */
#include <kunit/test.h>
#include <linux/ethtool.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/namei.h>
#include <net/arp.h>
#include <net/rtnetlink.h>

#include "provider.h"

#define NAME	"ibkunit"

/* ip link add link LOWER name ibkunit type ipoib */
static struct net_device *add_interface(struct kunit *test)
{
	struct fake_device *fake = test->priv;
	struct {
		struct nlmsghdr header;
		struct ifinfomsg info;
		struct nlattr link_attr;
		u32 link;
		struct nlattr name_attr;
		char name[8];
		struct nlattr info_attr;
		struct nlattr kind_attr;
		char kind[8];
	} request = {
		.header = { sizeof(request), RTM_NEWLINK, NLM_F_REQUEST | NLM_F_CREATE },
		.link_attr = { NLA_HDRLEN + sizeof(u32), IFLA_LINK },
		.name_attr = { NLA_HDRLEN + sizeof(request.name), IFLA_IFNAME },
		.name = NAME,
		.info_attr = { 2 * NLA_HDRLEN + sizeof(request.kind), IFLA_LINKINFO },
		.kind_attr = { NLA_HDRLEN + sizeof(request.kind), IFLA_INFO_KIND },
		.kind = "ipoib",
	};
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	struct msghdr message = { .msg_name = &kernel, .msg_namelen = sizeof(kernel) };
	struct kvec vector = { &request, sizeof(request) };
	struct net_device *dev;
	struct socket *socket;

	KUNIT_ASSERT_EQ(test, fake_register(fake), 0);
	request.link = fake->lower->ifindex;

	KUNIT_ASSERT_EQ(test, sock_create_kern(&init_net, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE,
					       &socket), 0);
	KUNIT_EXPECT_EQ(test, kernel_sendmsg(socket, &message, &vector, 1, sizeof(request)),
			sizeof(request));
	sock_release(socket);

	/* It lives until the test removes it, or the device. */
	rtnl_lock();
	dev = __dev_get_by_name(&init_net, NAME);
	rtnl_unlock();
	KUNIT_ASSERT_NOT_NULL(test, dev);
	return dev;
}

static void expect_path(struct kunit *test, struct net_device *dev, bool accelerated)
{
	struct fake_device *fake = test->priv;
	struct ethtool_drvinfo info = {};

	rtnl_lock();
	dev->ethtool_ops->get_drvinfo(dev, &info);
	rtnl_unlock();

	KUNIT_EXPECT_STREQ(test, info.version, accelerated ? "accelerated" : "plain");
	KUNIT_EXPECT_EQ(test, fake->verbs_qps, !accelerated);
	/* No CM, so no flag in the address. */
	KUNIT_EXPECT_EQ(test, be32_to_cpup((const __be32 *)dev->dev_addr),
			accelerated ? FAKE_TABLE_QPN : FAKE_VERBS_QPN);
	KUNIT_EXPECT_EQ(test, dev->mtu + IPOIB_HEADER_LEN, accelerated ? FAKE_TABLE_MTU : 1024);
}

static void expect_table_unused(struct kunit *test)
{
	struct fake_device *fake = test->priv;

	expect_path(test, add_interface(test), false);
	KUNIT_EXPECT_STREQ(test, fake->calls, "");
}

static void no_table(struct kunit *test)
{
	struct fake_device *fake = test->priv;

	fake->has_table = false;
	expect_table_unused(test);
}

static void no_hook(struct kunit *test)
{
	struct fake_device *fake = test->priv;

	fake->ib.ops.rdma_netdev_get_params = NULL;
	expect_table_unused(test);
}

static void another_version(struct kunit *test)
{
	struct fake_device *fake = test->priv;

	fake->table.tag.version++;
	expect_table_unused(test);
}

static void whole_table(struct kunit *test)
{
	expect_path(test, add_interface(test), true);
}

#define WITHOUT(entry)						\
	static void without_##entry(struct kunit *test)		\
	{							\
		struct fake_device *fake = test->priv;		\
								\
		fake->table.entry = NULL;			\
		expect_table_unused(test);			\
	}

WITHOUT(create_netdev)
WITHOUT(ib_dev_init)
WITHOUT(ib_dev_cleanup)
WITHOUT(ib_dev_open)
WITHOUT(ib_dev_stop)
WITHOUT(send)
WITHOUT(attach_mcast)
WITHOUT(detach_mcast)

static void failing_init(struct kunit *test)
{
	struct fake_device *fake = test->priv;

	fake->init_error = -EIO;
	expect_path(test, add_interface(test), false);

	ib_unregister_device(&fake->ib);
	KUNIT_EXPECT_STREQ(test, fake->calls, "I");
	KUNIT_EXPECT_EQ(test, fake->verbs_qps, 0);
}

static void bring_up(struct kunit *test, struct net_device *dev)
{
	struct fake_device *fake = test->priv;

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_open(fake->lower, NULL) ?: dev_open(dev, NULL), 0);
	rtnl_unlock();
}

/* Broadcasts until a packet reaches the provider. */
static void expect_traffic(struct kunit *test, struct net_device *dev)
{
	struct fake_device *fake = test->priv;
	int tries = 100;

	reinit_completion(&fake->sent);
	do
		arp_send(ARPOP_REQUEST, ETH_P_ARP, 0, dev, 0, NULL, dev->dev_addr, NULL);
	while (!wait_for_completion_timeout(&fake->sent, HZ / 10) && --tries);
	KUNIT_EXPECT_GT(test, tries, 0);
}

static void order_of_calls(struct kunit *test)
{
	struct net_device *dev = add_interface(test);
	struct fake_device *fake = test->priv;

	bring_up(test, dev);
	expect_traffic(test, dev);

	ib_unregister_device(&fake->ib);
	KUNIT_EXPECT_EQ(test, fake->sent_qpn, IB_MULTICAST_QPN);
	KUNIT_EXPECT_EQ(test, fake->sent_qkey, 0x0b1b);
	KUNIT_EXPECT_STREQ(test, fake->calls, "IOAaoi");
}

static void address_handles_end_in_a_task(struct kunit *test)
{
	struct net_device *dev = add_interface(test);
	struct fake_device *fake = test->priv;

	bring_up(test, dev);
	expect_traffic(test, dev);

	ib_unregister_device(&fake->ib);
	KUNIT_EXPECT_GT(test, fake->ahs_destroyed, 0);
	KUNIT_EXPECT_EQ(test, fake->ahs_destroyed_atomically, 0);
}

static void plain_path_recovers_from_a_qp_error(struct kunit *test)
{
	struct fake_device *fake = test->priv;
	struct net_device *dev;
	int depth, tries;

	fake->has_table = false;
	dev = add_interface(test);
	depth = ipoib_rdma_netdev(dev)->recv_queue_size;
	bring_up(test, dev);
	expect_traffic(test, dev);
	KUNIT_ASSERT_EQ(test, fake->receives, depth);

	fake_fail_qp(fake);
	expect_traffic(test, dev);
	for (tries = 0; tries < 100 && READ_ONCE(fake->receives) < depth; tries++)
		msleep(100);
	KUNIT_EXPECT_EQ(test, fake->receives, depth);
	KUNIT_EXPECT_STREQ(test, fake->states, "IRS0IRS");
}

/* Found by whoever loads the module: on later kernels, a kernel thread sees no files. */
static struct path sysfs;

struct sysfs_write {
	struct work_struct work;
	const char *path;
	ssize_t result;
};

static void write_pkey(struct work_struct *work)
{
	struct sysfs_write *write = container_of(work, struct sysfs_write, work);
	struct file *file = file_open_root(&sysfs, write->path, O_WRONLY, 0);
	loff_t position = 0;

	write->result = PTR_ERR_OR_ZERO(file);
	if (write->result)
		return;
	write->result = kernel_write(file, "0x8001", 6, &position);
	filp_close(file, NULL);
}

/* While a deleted child has a user, its deleter takes RTNL again every second. */
static void delete_child_waits_outside_sysfs(struct kunit *test)
{
	struct sysfs_write write = { .path = "class/net/" NAME "/create_child" };
	struct net_device *parent = add_interface(test), *child;

	write_pkey(&write.work);
	KUNIT_ASSERT_EQ(test, write.result, 6);
	child = dev_get_by_name(&init_net, NAME ".8001");
	KUNIT_ASSERT_NOT_NULL(test, child);

	write.path = "class/net/" NAME "/delete_child";
	INIT_WORK_ONSTACK(&write.work, write_pkey);
	queue_work(system_dfl_wq, &write.work);
	while (READ_ONCE(child->reg_state) != NETREG_UNREGISTERED && work_busy(&write.work))
		msleep(10);

	/* This removes the file that is being written. */
	rtnl_lock();
	unregister_netdevice(parent);
	dev_put(child);
	rtnl_unlock();

	flush_work(&write.work);
	destroy_work_on_stack(&write.work);
	KUNIT_EXPECT_EQ(test, write.result, 6);
}

static void coalescing_reaches_the_cq(struct kunit *test)
{
	struct ethtool_coalesce wanted = { .rx_coalesce_usecs = 50 }, read = {};
	struct fake_device *fake = test->priv;
	struct net_device *dev;

	fake->has_table = false;
	dev = add_interface(test);

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev->ethtool_ops->set_coalesce(dev, &wanted, NULL, NULL), 0);
	KUNIT_EXPECT_EQ(test, dev->ethtool_ops->get_coalesce(dev, &read, NULL, NULL), 0);
	rtnl_unlock();

	KUNIT_EXPECT_EQ(test, fake->moderation_usecs, 50);
	KUNIT_EXPECT_EQ(test, read.rx_coalesce_usecs, 50);
}

static int selection_init(struct kunit *test)
{
	test->priv = fake_alloc();
	return test->priv ? 0 : -ENOMEM;
}

static void selection_exit(struct kunit *test)
{
	if (test->priv)
		fake_unregister(test->priv);
}

static int find_sysfs(struct kunit_suite *suite)
{
	return kern_path("/sys", LOOKUP_DIRECTORY, &sysfs);
}

static void put_sysfs(struct kunit_suite *suite)
{
	path_put(&sysfs);
}

static struct kunit_case selection_cases[] = {
	KUNIT_CASE(no_hook),
	KUNIT_CASE(no_table),
	KUNIT_CASE(another_version),
	KUNIT_CASE(whole_table),
	KUNIT_CASE(without_create_netdev),
	KUNIT_CASE(without_ib_dev_init),
	KUNIT_CASE(without_ib_dev_cleanup),
	KUNIT_CASE(without_ib_dev_open),
	KUNIT_CASE(without_ib_dev_stop),
	KUNIT_CASE(without_send),
	KUNIT_CASE(without_attach_mcast),
	KUNIT_CASE(without_detach_mcast),
	KUNIT_CASE(failing_init),
	KUNIT_CASE(order_of_calls),
	KUNIT_CASE(address_handles_end_in_a_task),
	KUNIT_CASE(plain_path_recovers_from_a_qp_error),
	KUNIT_CASE(delete_child_waits_outside_sysfs),
	KUNIT_CASE(coalescing_reaches_the_cq),
	{}
};

static struct kunit_suite selection_suite = {
	.name = "ipoib_selection",
	.suite_init = find_sysfs,
	.suite_exit = put_sysfs,
	.init = selection_init,
	.exit = selection_exit,
	.test_cases = selection_cases,
};

kunit_test_suite(selection_suite);

MODULE_DESCRIPTION("Tests of ib_ipoib's choice of a data path");
MODULE_LICENSE("Dual BSD/GPL");
