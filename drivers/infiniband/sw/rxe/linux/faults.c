// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Injected faults: a device's folder in debugfs, through which root sets the
 * core's rules, and the thread that does what they leave for later.
 */
#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/seq_file.h>
#include <net/ipv6.h>

#include "rxe.h"

#define RXE_LONGEST_WRITE	SZ_64K
#define RXE_LONGEST_QUOTE	64

static struct dentry *rxe_debugfs;

void rxe_describe_process(struct rxe_process *process)
{
	*process = (struct rxe_process){ .pid = task_tgid_nr(current) };
	rcu_read_lock();
	strscpy_pad(process->name, current->group_leader->comm, sizeof(process->name));
	rcu_read_unlock();
}

const struct rxe_process *rxe_host_qp_owner(struct rxe_host_qp *qp)
{
	return qp->owner.pid ? &qp->owner : NULL;
}

int rxe_verb_fault(struct ib_device *ib, enum rxe_verb verb, bool user)
{
	struct rxe_process process;

	if (user)
		rxe_describe_process(&process);
	return rxe_core_verb_fault(to_rxe(ib)->core, verb, user ? &process : NULL);
}

bool rxe_host_read_address(const char *text, u32 bytes, u8 gid[16])
{
	struct in6_addr address;
	const char *end;
	__be32 ipv4;

	if (in4_pton(text, bytes, (u8 *)&ipv4, -1, &end) && end == text + bytes)
		ipv6_addr_set_v4mapped(ipv4, &address);
	else if (!in6_pton(text, bytes, address.s6_addr, -1, &end) || end != text + bytes)
		return false;
	memcpy(gid, &address, sizeof(address));
	return true;
}

static void rxe_faults_work(struct work_struct *work)
{
	struct rxe_host_device *rxe = container_of(work, struct rxe_host_device, faults.work);
	enum rxe_fault_news news = rxe_core_faults_work(rxe->core);

	if (news == RXE_NO_NEWS)
		return;
	if (news == RXE_NEWS_DEVICE_FATAL)
		rxe_port_event(&rxe->ib, IB_EVENT_DEVICE_FATAL);
	rtnl_lock();
	WRITE_ONCE(rxe->faults.port_is_down, news != RXE_NEWS_PORT_UP);
	rxe_port_refresh(rxe);
	rtnl_unlock();
}

static enum hrtimer_restart rxe_faults_timer(struct hrtimer *timer)
{
	schedule_work(&container_of(timer, struct rxe_faults, timer)->work);
	return HRTIMER_NORESTART;
}

void rxe_host_faults_set_timer(struct rxe_host_device *rxe, u64 deadline)
{
	if (deadline <= ktime_get_ns())
		schedule_work(&rxe->faults.work);
	else
		hrtimer_start(&rxe->faults.timer, ns_to_ktime(deadline), HRTIMER_MODE_ABS_SOFT);
}

static int rxe_rules_show(struct seq_file *out, void *unused)
{
	struct rxe_host_device *rxe = out->private;
	struct rxe_rule_report rule = {};

	while (rxe_core_faults_report(rxe->core, rule.number, &rule)) {
		seq_printf(out, "%u: fired %llu of %llu: %s", rule.number, rule.fired, rule.matched,
			   rule.text);
		if (rule.was_given_seed)
			seq_printf(out, " seed=%llu", rule.seed);
		seq_putc(out, '\n');
	}
	return 0;
}

static int rxe_rules_open(struct inode *inode, struct file *file)
{
	return single_open(file, rxe_rules_show, inode->i_private);
}

static ssize_t rxe_rules_write(struct file *file, const char __user *from, size_t bytes,
			       loff_t *position)
{
	struct rxe_host_device *rxe = file_inode(file)->i_private;
	struct rxe_faults *faults = &rxe->faults;
	struct rxe_refusal refusal = {};
	char *text;
	int err;

	if (bytes > RXE_LONGEST_WRITE)
		return -E2BIG;
	text = memdup_user_nul(from, bytes);
	if (IS_ERR(text))
		return PTR_ERR(text);

	mutex_lock(&faults->lock);
	err = rxe_core_faults_add(rxe->core, text, bytes, READ_ONCE(faults->seed), &refusal);
	faults->error[0] = '\0';
	if (refusal.reason)
		snprintf(faults->error, sizeof(faults->error), "\"%*pE\" %s\n",
			 min_t(int, refusal.word_bytes, RXE_LONGEST_QUOTE), refusal.word,
			 refusal.reason);
	mutex_unlock(&faults->lock);
	kfree(text);

	/* A rule that is due at once has then fired. */
	flush_work(&faults->work);
	return err ?: bytes;
}

static const struct file_operations rxe_rules_fops = {
	.owner = THIS_MODULE,
	.open = rxe_rules_open,
	.read = seq_read,
	.write = rxe_rules_write,
	.llseek = seq_lseek,
	.release = single_release,
};

static int rxe_error_show(struct seq_file *out, void *unused)
{
	struct rxe_faults *faults = out->private;

	mutex_lock(&faults->lock);
	seq_puts(out, faults->error);
	mutex_unlock(&faults->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(rxe_error);

static int rxe_clear_set(void *data, u64 number)
{
	struct rxe_host_device *rxe = data;
	int err = number > U32_MAX ? -ENOENT : rxe_core_faults_remove(rxe->core, number);

	flush_work(&rxe->faults.work);
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(rxe_clear_fops, NULL, rxe_clear_set, "%llu\n");

void rxe_faults_init(struct rxe_host_device *rxe)
{
	mutex_init(&rxe->faults.lock);
	INIT_WORK(&rxe->faults.work, rxe_faults_work);
	hrtimer_setup(&rxe->faults.timer, rxe_faults_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	rxe->faults.seed = get_random_u32();
}

/* Under the device's present name. Neither this nor the next may be called under RTNL. */
void rxe_faults_show(struct rxe_host_device *rxe)
{
	struct dentry *folder;

	rxe_faults_hide(rxe);
	folder = debugfs_create_dir(dev_name(&rxe->ib.dev), rxe_debugfs);
	debugfs_create_file("faults", 0600, folder, rxe, &rxe_rules_fops);
	debugfs_create_file("fault_error", 0400, folder, &rxe->faults, &rxe_error_fops);
	debugfs_create_file_unsafe("fault_clear", 0200, folder, rxe, &rxe_clear_fops);
	debugfs_create_u64("fault_seed", 0600, folder, &rxe->faults.seed);
	rxe->faults.folder = folder;
}

void rxe_faults_hide(struct rxe_host_device *rxe)
{
	debugfs_remove(rxe->faults.folder);
	rxe->faults.folder = NULL;
}

void rxe_faults_cleanup(struct rxe_host_device *rxe)
{
	if (rxe->core)
		rxe_core_faults_stop(rxe->core);
	hrtimer_cancel(&rxe->faults.timer);
	cancel_work_sync(&rxe->faults.work);
}

void rxe_debugfs_init(void)
{
	rxe_debugfs = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void rxe_debugfs_exit(void)
{
	debugfs_remove(rxe_debugfs);
}
