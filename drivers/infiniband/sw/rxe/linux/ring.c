// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The memory of rings, and its mapping into processes. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "rxe.h"

static void rxe_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct rxe_ring_memory *memory = container_of(entry, struct rxe_ring_memory, entry);

	vfree(memory->address);
	kfree(memory);
}

/* Gives a planned ring its memory. With @udata, @info tells the process how to map it. */
struct rxe_ring_memory *rxe_ring_alloc(struct rxe_ring *ring, struct ib_udata *udata,
				       struct mminfo *info)
{
	struct rxe_ring_memory *memory = kzalloc(sizeof(*memory), GFP_KERNEL_ACCOUNT);
	size_t bytes = PAGE_ALIGN(ring->bytes);
	int err = -ENOMEM;

	if (!memory)
		return ERR_PTR(-ENOMEM);
	memory->address = __vmalloc(bytes, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!memory->address)
		goto fail;

	if (udata) {
		struct uverbs_attr_bundle *attrs =
			container_of(udata, struct uverbs_attr_bundle, driver_udata);

		err = rdma_user_mmap_entry_insert(attrs->context, &memory->entry, bytes);
		if (err)
			goto fail;
		info->offset = rdma_user_mmap_get_offset(&memory->entry);
		info->size = bytes;
	}
	ring->memory = memory->address;
	return memory;

fail:
	rxe_mmap_free(&memory->entry);
	return ERR_PTR(err);
}

void rxe_ring_free(struct rxe_ring_memory *memory)
{
	if (IS_ERR_OR_NULL(memory))
		return;
	if (memory->entry.ucontext)
		rdma_user_mmap_entry_remove(&memory->entry);
	else
		rxe_mmap_free(&memory->entry);
}

/*
 * A mapping holds the pages themselves and has no operations of ours, so it can
 * outlive the ring, the device and the module.
 */
static int rxe_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	struct rxe_ring_memory *memory;
	unsigned long offset;
	int err = 0;

	if (!entry)
		return -EINVAL;
	memory = container_of(entry, struct rxe_ring_memory, entry);
	for (offset = 0; !err && offset < vma->vm_end - vma->vm_start; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(memory->address + offset));
	rdma_user_mmap_entry_put(entry);
	return err;
}

const struct ib_device_ops rxe_ring_ops = {
	.mmap = rxe_mmap,
	.mmap_free = rxe_mmap_free,
};
