// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Memory regions and windows. The device has no DMA, so ib_core's "DMA
 * addresses" are the kernel's virtual ones, and the core copies through them.
 */
#include <linux/ioport.h>
#include <linux/libnvdimm.h>

#include "rxe.h"

struct rxe_mr {
	struct ib_mr ib;
	struct rxe_core_mr *core;
	struct ib_umem *umem;
	struct rxe_host_space *space;	/* RCU; in place of @umem and @table, if it is paged */
	u8 **table;		/* what @pages points to */
	struct rxe_pages pages;
	u64 start;		/* in its process */
	u64 length;
	u64 iova;
	u32 capacity;		/* of a fast region's table */
	u32 access;
};

#define to_mr(ptr) container_of(ptr, struct rxe_mr, ib)

static void rxe_release_pages(struct rxe_mr *mr)
{
	kvfree(mr->table);
	ib_umem_release(mr->umem);
	if (mr->space)
		rxe_space_close(mr->space);
}

static int rxe_dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct rxe_mr *mr = to_mr(ib);
	int err = rxe_core_mr_destroy(mr->core);

	if (err)
		return err;
	rxe_release_pages(mr);
	kfree(mr);
	return 0;
}

static struct rxe_mr *rxe_new_mr(struct ib_pd *pd, enum rxe_mr_kind kind)
{
	struct rxe_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	err = rxe_core_mr_create(to_pd(pd)->core, kind, &mr->core, &mr->ib.lkey);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	mr->ib.rkey = mr->ib.lkey;
	return mr;
}

static struct ib_mr *rxe_finish_mr(struct rxe_mr *mr, int err)
{
	if (!err)
		return &mr->ib;
	rxe_dereg_mr(&mr->ib, NULL);
	return ERR_PTR(err);
}

static int rxe_register(struct rxe_mr *mr, struct ib_pd *pd, u64 iova, u64 length, u32 access,
			const struct rxe_pages *pages)
{
	struct rxe_registration registration = {
		.pd = to_pd(pd)->core,
		.iova = iova,
		.length = length,
		.access = access,
	};
	int err = rxe_core_mr_register(mr->core, &registration, pages);

	if (!err)
		mr->access = access;
	return err;
}

void rxe_host_persist(u8 *address, u32 bytes)
{
	arch_wb_cache_pmem(address, bytes);
	pmem_wmb();
}

/* The test for device memory spares ordinary memory the search of the resource tree. */
static void rxe_find_persistence(struct rxe_pages *pages)
{
	u64 i, count = 0;

	for (i = 0; IS_ENABLED(CONFIG_ARCH_HAS_PMEM_API) && i < pages->count; i++) {
		u8 *first = pages->pages[i] + (i ? 0 : pages->offset);

		count += is_zone_device_page(virt_to_page(first)) &&
			 region_intersects(virt_to_phys(first), 1, IORESOURCE_MEM,
					   IORES_DESC_PERSISTENT_MEMORY) == REGION_INTERSECTS;
	}
	pages->some_persistent = count;
	pages->all_persistent = count == pages->count;
}

/* Fills in the umem, table and pages of @mr, with pages as large as the memory allows. */
static int rxe_pin(struct rxe_mr *mr, struct ib_device *device, u64 start, u64 length, u64 iova,
		   u32 access)
{
	struct ib_block_iter block;
	unsigned long page_size;
	struct ib_umem *umem;

	umem = ib_umem_get_va(device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;

	page_size = ib_umem_find_best_pgsz(umem, device->attrs.page_size_cap, iova);
	if (!page_size)
		return -EINVAL;
	mr->table = kvmalloc_array(ib_umem_num_dma_blocks(umem, page_size), sizeof(*mr->table),
				   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr->table)
		return -ENOMEM;

	mr->pages.pages = mr->table;
	mr->pages.shift = ilog2(page_size);
	mr->pages.offset = iova & (page_size - 1);
	rdma_umem_for_each_dma_block(umem, &block, page_size)
		mr->table[mr->pages.count++] = (u8 *)(uintptr_t)rdma_block_iter_dma_address(&block);
	rxe_find_persistence(&mr->pages);
	return 0;
}

/* Fills in the space and pages of @mr. */
static int rxe_follow(struct rxe_mr *mr, struct ib_device *device, u64 start, u64 length)
{
	struct rxe_host_space *space = rxe_space_open(to_rxe(device), start, length);

	if (IS_ERR(space))
		return PTR_ERR(space);
	mr->space = space;
	mr->pages.space = space->core;
	mr->pages.shift = PAGE_SHIFT;
	mr->pages.offset = offset_in_page(start);
	return 0;
}

/* Takes the memory anew and registers it. On failure @mr is as it was. */
static int rxe_register_anew(struct rxe_mr *mr, struct ib_pd *pd, u64 start, u64 length, u64 iova,
			     u32 access)
{
	struct rxe_mr *spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	int err;

	if (!spare)
		return -ENOMEM;
	err = rxe_core_mr_check_access(access);
	/* An empty region has no pages, wherever it begins. */
	if (!err && length)
		err = access & IB_ACCESS_ON_DEMAND ? rxe_follow(spare, pd->device, start, length) :
		      rxe_pin(spare, pd->device, start, length, iova, access);
	if (!err)
		err = rxe_register(mr, pd, iova, length, access, &spare->pages);
	if (!err) {
		swap(mr->umem, spare->umem);
		swap(mr->table, spare->table);
		spare->space = xchg(&mr->space, spare->space);
		mr->pages = spare->pages;
		mr->start = start;
		mr->length = length;
		mr->iova = iova;
	}
	rxe_release_pages(spare);
	kfree(spare);
	return err;
}

static struct ib_mr *rxe_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				     int access, COMPAT_REG_USER_MR_TAIL)
{
	int err = rxe_verb_fault(pd->device, RXE_VERB_REG_MR, true);
	struct rxe_mr *mr = err ? ERR_PTR(err) : rxe_new_mr(pd, RXE_MR_USER);

	if (IS_ERR(mr))
		return ERR_CAST(mr);
	return rxe_finish_mr(mr, rxe_register_anew(mr, pd, start, length, iova, access));
}

/* The region changes in place, and keeps its keys. */
static struct ib_mr *rxe_rereg_user_mr(struct ib_mr *ib, int flags, u64 start, u64 length,
				       u64 iova, int access, struct ib_pd *pd,
				       struct ib_udata *udata)
{
	int err = rxe_verb_fault(ib->device, RXE_VERB_REREG_MR, true);
	struct rxe_mr *mr = to_mr(ib);

	if (err)
		return ERR_PTR(err);
	if (flags & ~(IB_MR_REREG_TRANS | IB_MR_REREG_PD | IB_MR_REREG_ACCESS))
		return ERR_PTR(-EOPNOTSUPP);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = mr->start;
		length = mr->length;
		iova = mr->iova;
	}

	/* Pages that were pinned for reading may be shared with others. */
	if ((flags & IB_MR_REREG_TRANS) || ((access ^ mr->access) & IB_ACCESS_ON_DEMAND) ||
	    (mr->umem && ib_access_writable(access) && !mr->umem->writable))
		return ERR_PTR(rxe_register_anew(mr, pd, start, length, iova, access));
	return ERR_PTR(rxe_register(mr, pd, iova, length, access, &mr->pages));
}

static int rxe_fill_stat_mr_entry(struct sk_buff *message, struct ib_mr *ib)
{
	struct rxe_page_counts counts;
	struct rxe_host_space *space;

	rcu_read_lock();
	space = READ_ONCE(to_mr(ib)->space);
	if (space)
		rxe_core_space_counts(space->core, &counts);
	rcu_read_unlock();
	return space ? rxe_space_report(message, &counts) : 0;
}

static struct ib_mr *rxe_get_dma_mr(struct ib_pd *pd, int access)
{
	struct rxe_mr *mr = rxe_new_mr(pd, RXE_MR_DMA);

	if (IS_ERR(mr))
		return ERR_CAST(mr);
	return rxe_finish_mr(mr, rxe_register(mr, pd, 0, U64_MAX, access, &mr->pages));
}

static struct ib_mr *rxe_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	int err = rxe_verb_fault(pd->device, RXE_VERB_ALLOC_MR, false);
	struct rxe_mr *mr;

	if (err)
		return ERR_PTR(err);
	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > RXE_MAX_FAST_REG_PAGES)
		return ERR_PTR(-EINVAL);

	mr = rxe_new_mr(pd, RXE_MR_FAST);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mr->capacity = max_pages;
	mr->table = kcalloc(max_pages, sizeof(*mr->table), GFP_KERNEL);
	mr->pages.pages = mr->table;
	return rxe_finish_mr(mr, mr->table ? 0 : -ENOMEM);
}

static int rxe_add_page(struct ib_mr *ib, u64 address)
{
	struct rxe_mr *mr = to_mr(ib);

	if (mr->pages.count == mr->capacity)
		return -ENOMEM;
	mr->table[mr->pages.count++] = (u8 *)(uintptr_t)address;
	return 0;
}

/* Consumers may map before they invalidate, so the old key stops working here. */
static int rxe_map_mr_sg(struct ib_mr *ib, struct scatterlist *sg, int entries,
			 unsigned int *sg_offset)
{
	struct rxe_mr *mr = to_mr(ib);
	int mapped;

	if (ib->type != IB_MR_TYPE_MEM_REG || !is_power_of_2(ib->page_size))
		return -EINVAL;

	rxe_core_mr_unmap(mr->core);
	mr->pages.count = 0;
	mapped = ib_sg_to_pages(ib, sg, entries, sg_offset, rxe_add_page);
	mr->pages.shift = ilog2(ib->page_size);
	mr->pages.offset = ib->iova & (ib->page_size - 1);
	rxe_core_mr_map(mr->core, &mr->pages);
	return mapped;
}

static int rxe_alloc_mw(struct ib_mw *ib, struct ib_udata *udata)
{
	return rxe_verb_fault(ib->device, RXE_VERB_ALLOC_MW, udata) ?:
	       rxe_core_mw_create(to_pd(ib->pd)->core, ib->type, &to_mw(ib)->core, &ib->rkey);
}

static int rxe_dealloc_mw(struct ib_mw *ib)
{
	rxe_core_mw_destroy(to_mw(ib)->core);
	return 0;
}

const struct ib_device_ops rxe_memory_ops = {
	.reg_user_mr = rxe_reg_user_mr,
	.rereg_user_mr = rxe_rereg_user_mr,
	.advise_mr = rxe_advise_mr,
	.fill_stat_mr_entry = rxe_fill_stat_mr_entry,
	.get_dma_mr = rxe_get_dma_mr,
	.alloc_mr = rxe_alloc_mr,
	.map_mr_sg = rxe_map_mr_sg,
	.dereg_mr = rxe_dereg_mr,
	.alloc_mw = rxe_alloc_mw,
	.dealloc_mw = rxe_dealloc_mw,

	INIT_RDMA_OBJ_SIZE(ib_mw, rxe_mw, ib),
};
