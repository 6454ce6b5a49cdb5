/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: memory regions and windows.
 *
 * An old fast registration names its region only by key, where today's needs the
 * struct ib_mr, and the core cannot find one from the other. So each region made
 * here has a record, filed under the 24 bits of its key that never change.
 */
#ifndef IB_VERBS_COMPAT_MEMORY_H
#define IB_VERBS_COMPAT_MEMORY_H

#include <linux/mutex.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "busy.h"

#define ib_sg_dma_address(device, sg)	((void)(device), (u64)sg_dma_address(sg))
#define ib_sg_dma_len(device, sg)	((void)(device), sg_dma_len(sg))

struct ib_mr_attr {
	struct ib_pd *pd;
	u64 device_virt_addr;
	u64 size;
	int mr_access_flags;
	u32 lkey;
	u32 rkey;
};

struct ib_fast_reg_page_list {
	struct ib_device *device;
	u64 *page_list;
	unsigned int max_page_list_len;
};

struct ib_mw_bind_info {
	struct ib_mr *mr;
	u64 addr;
	u64 length;
	int mw_access_flags;
};

struct ib_mw_bind {
	u64 wr_id;
	int send_flags;
	struct ib_mw_bind_info bind_info;
};

/* The wr.fast_reg of a work request. */
struct ib_compat_fast_reg {
	u64 iova_start;
	struct ib_fast_reg_page_list *page_list;
	unsigned int page_shift;
	unsigned int page_list_len;
	u32 length;
	int access_flags;
	u32 rkey;
};

struct ib_compat_region {
	struct ib_compat_region __rcu *next;	/* of the same index, on another device */
	struct rcu_head rcu;
	struct ib_mr *mr;
	struct ib_mr_attr attr;			/* but for the keys, which are in @mr */
	struct ib_compat_queued queued;
	u32 index;
	unsigned int max_pages;			/* 0 for a DMA region */
	struct scatterlist sg[];		/* so that posting need not allocate */
};

struct ib_compat_regions {
	struct mutex lock;			/* for changes; readers use RCU */
	struct xarray by_index;			/* each entry is a chain, newest first */
};

/* Weak, so that the files of a module share one. */
extern struct ib_compat_regions ib_compat_regions;
struct ib_compat_regions ib_compat_regions __weak = {
	.lock = __MUTEX_INITIALIZER(ib_compat_regions.lock),
	.by_index = XARRAY_INIT(ib_compat_regions.by_index, 0),
};

static inline u32 ib_compat_key_index(u32 key)
{
	return key >> 8;
}

/* The record lasts as long as its region, which the caller must be keeping. */
static inline struct ib_compat_region *ib_compat_find_region(const struct ib_pd *pd, u32 key,
							     const struct ib_mr *mr)
{
	struct ib_compat_region *region;

	rcu_read_lock();
	region = xa_load(&ib_compat_regions.by_index, ib_compat_key_index(key));
	while (region && (region->attr.pd != pd || (mr && region->mr != mr)))
		region = rcu_dereference(region->next);
	rcu_read_unlock();
	return region;
}

static inline int ib_compat_add_region(struct ib_compat_region *region)
{
	struct xarray *by_index = &ib_compat_regions.by_index;
	struct ib_compat_region *first;
	int err;

	mutex_lock(&ib_compat_regions.lock);
	first = xa_load(by_index, region->index);
	RCU_INIT_POINTER(region->next, first);
	err = xa_err(xa_store(by_index, region->index, region, GFP_KERNEL));
	mutex_unlock(&ib_compat_regions.lock);
	return err;
}

static inline struct ib_compat_region *ib_compat_next_region(struct ib_compat_region *region)
{
	return rcu_dereference_protected(region->next, lockdep_is_held(&ib_compat_regions.lock));
}

static inline void ib_compat_remove_region(struct ib_compat_region *region)
{
	struct xarray *by_index = &ib_compat_regions.by_index;
	struct ib_compat_region *before, *after;

	mutex_lock(&ib_compat_regions.lock);
	after = ib_compat_next_region(region);
	before = xa_load(by_index, region->index);
	if (before == region) {
		/* The slot exists, so this allocates nothing and cannot fail. */
		xa_store(by_index, region->index, after, GFP_KERNEL);
	} else {
		while (ib_compat_next_region(before) != region)
			before = ib_compat_next_region(before);
		rcu_assign_pointer(before->next, after);
	}
	mutex_unlock(&ib_compat_regions.lock);
	kvfree_rcu(region, rcu);
}

/* Gives a new region its record, or else destroys it. */
static inline struct ib_mr *ib_compat_record_mr(struct ib_mr *mr, unsigned int max_pages, u64 size,
						int access)
{
	struct ib_compat_region *region = kvzalloc(struct_size(region, sg, max_pages), GFP_KERNEL);
	int err = -ENOMEM;

	if (region) {
		region->mr = mr;
		region->attr.pd = mr->pd;
		region->attr.size = size;
		region->attr.mr_access_flags = access;
		region->index = ib_compat_key_index(mr->rkey);
		region->max_pages = max_pages;
		if (max_pages)
			sg_init_table(region->sg, max_pages);
		err = ib_compat_add_region(region);
	}
	if (!err)
		return mr;
	kvfree(region);
	ib_dereg_mr(mr);
	return ERR_PTR(err);
}

static inline struct ib_mr *ib_get_dma_mr(struct ib_pd *pd, int access)
{
	struct ib_device *device = pd->device;
	int err = ib_check_mr_access(device, access);
	struct ib_mr *mr;

	if (err)
		return ERR_PTR(err);
	if (!device->ops.get_dma_mr)
		return ERR_PTR(-EOPNOTSUPP);
	mr = device->ops.get_dma_mr(pd, access);
	if (IS_ERR(mr))
		return mr;

	if (access & (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		dev_warn_once(&device->dev, "%s has made a key that opens all memory to peers\n",
			      KBUILD_MODNAME);
	mr->device = device;
	mr->pd = pd;
	mr->type = IB_MR_TYPE_DMA;
	atomic_inc(&pd->usecnt);
	return ib_compat_record_mr(mr, 0, U64_MAX, access);
}

static inline bool ib_compat_fits_page_list(const struct ib_device *device, int pages)
{
	return pages > 0 && pages <= device->attrs.max_fast_reg_page_list_len;
}

static inline struct ib_mr *ib_alloc_fast_reg_mr(struct ib_pd *pd, int max_pages)
{
	struct ib_mr *mr;

	if (!ib_compat_fits_page_list(pd->device, max_pages))
		return ERR_PTR(-EINVAL);
	mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, max_pages);
	return IS_ERR(mr) ? mr : ib_compat_record_mr(mr, max_pages, 0, 0);
}

static inline int ib_compat_dereg_mr(struct ib_mr *mr)
{
	struct ib_compat_region *region = ib_compat_find_region(mr->pd, mr->rkey, mr);
	int err = ib_dereg_mr(mr);

	if (!err && region)
		ib_compat_remove_region(region);
	return err;
}

#define ib_destroy_mr ib_compat_dereg_mr

/* A fast region is described by the last registration posted for it. */
static inline int ib_query_mr(struct ib_mr *mr, struct ib_mr_attr *attr)
{
	struct ib_compat_region *region = ib_compat_find_region(mr->pd, mr->rkey, mr);

	if (!region)
		return -EINVAL;
	*attr = region->attr;
	attr->lkey = mr->lkey;
	attr->rkey = mr->rkey;
	return 0;
}

static inline struct ib_fast_reg_page_list *ib_alloc_fast_reg_page_list(struct ib_device *device,
									int max_pages)
{
	struct {
		struct ib_fast_reg_page_list list;
		u64 pages[];
	} *both;

	if (!ib_compat_fits_page_list(device, max_pages))
		return ERR_PTR(-EINVAL);
	both = kzalloc(struct_size(both, pages, max_pages), GFP_KERNEL | __GFP_NOWARN);
	if (!both)
		return ERR_PTR(-ENOMEM);
	both->list.device = device;
	both->list.page_list = both->pages;
	both->list.max_page_list_len = max_pages;
	return &both->list;
}

static inline void ib_free_fast_reg_page_list(struct ib_fast_reg_page_list *list)
{
	kfree(list);
}

/* Fills in @region->sg, and returns the count. The IOVA gives the offset in the first page. */
static inline int ib_compat_scatter(struct ib_compat_region *region,
				    const struct ib_compat_fast_reg *reg)
{
	u32 page_size = 1U << reg->page_shift;
	u32 offset = reg->iova_start & (page_size - 1);
	u32 left = reg->length;
	int i;

	for (i = 0; left && i < reg->page_list_len; i++) {
		u64 page = reg->page_list->page_list[i];
		u32 bytes = min(left, page_size - offset);

		if (!IS_ALIGNED(page, page_size))
			return -EINVAL;
		sg_dma_address(&region->sg[i]) = page + offset;
		sg_dma_len(&region->sg[i]) = bytes;
		left -= bytes;
		offset = 0;
	}
	return left ? -EINVAL : i;
}

/* Hands the provider the pages of a registration. Does not sleep. */
static inline int ib_compat_map_region(struct ib_compat_region *region,
				       const struct ib_compat_fast_reg *reg,
				       struct ib_compat_progress *progress)
{
	struct ib_mr *mr = region->mr;
	int entries, mapped;

	if (!reg->length || !reg->page_list ||
	    reg->page_list_len > min(region->max_pages, reg->page_list->max_page_list_len))
		return -EINVAL;
	if (reg->page_shift > 31 || !(mr->device->attrs.page_size_cap & BIT_ULL(reg->page_shift)))
		return -EINVAL;

	entries = ib_compat_scatter(region, reg);
	if (entries < 0)
		return entries;
	if (ib_compat_is_busy(&region->queued, progress))
		return -EBUSY;
	mapped = ib_map_mr_sg(mr, region->sg, entries, NULL, 1U << reg->page_shift);
	if (mapped != entries)
		return mapped < 0 ? mapped : -EINVAL;
	mr->iova = reg->iova_start;
	ib_compat_queue_registration(&region->queued, progress);

	region->attr.device_virt_addr = reg->iova_start;
	region->attr.size = reg->length;
	region->attr.mr_access_flags = reg->access_flags;
	return 0;
}

static inline struct ib_mw *ib_alloc_mw(struct ib_pd *pd, enum ib_mw_type type)
{
	/* Only uverbs calls this method today, so a provider may not expect NULL. */
	struct ib_udata no_data = {};
	struct ib_device *device = pd->device;
	struct ib_mw *mw;
	int err;

	if (!device->ops.alloc_mw)
		return ERR_PTR(-EOPNOTSUPP);
	if (type != IB_MW_TYPE_1 && type != IB_MW_TYPE_2)
		return ERR_PTR(-EINVAL);
	mw = rdma_zalloc_drv_obj(device, ib_mw);
	if (!mw)
		return ERR_PTR(-ENOMEM);

	*mw = (struct ib_mw) { .device = device, .pd = pd, .type = type };
	err = device->ops.alloc_mw(mw, &no_data);
	if (err) {
		kfree(mw);
		return ERR_PTR(err);
	}
	atomic_inc(&pd->usecnt);
	return mw;
}

static inline int ib_dealloc_mw(struct ib_mw *mw)
{
	int err = mw->device->ops.dealloc_mw(mw);

	if (err)
		return err;
	atomic_dec(&mw->pd->usecnt);
	kfree(mw);
	return 0;
}

#endif
