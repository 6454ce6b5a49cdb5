// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fast registration: the server registers its pages in reverse order, and the client writes. */
#include <linux/random.h>

#include "consumer.h"

#define OFFSET	100
#define IOVA	(0x7000000000ULL + OFFSET)
#define LENGTH	(BYTES - 2 * OFFSET)
#define RIGHTS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

static u32 renew_key(struct ib_mr *mr)
{
	ib_update_fast_reg_key(mr, mr->rkey + 1);
	return mr->rkey;
}

static void set_registration(struct request *request, struct end *end, u32 rkey)
{
	request->wr.opcode = IB_WR_FAST_REG_MR;
	request->wr.wr.fast_reg.iova_start = IOVA;
	request->wr.wr.fast_reg.page_list = end->pages;
	request->wr.wr.fast_reg.page_shift = PAGE_SHIFT;
	request->wr.wr.fast_reg.page_list_len = PAGES;
	request->wr.wr.fast_reg.length = LENGTH;
	request->wr.wr.fast_reg.access_flags = RIGHTS;
	request->wr.wr.fast_reg.rkey = rkey;
}

static void set_invalidation(struct request *request, enum ib_wr_opcode opcode, u32 rkey)
{
	request->wr.opcode = opcode;
	request->wr.ex.invalidate_rkey = rkey;
}

static bool connect_and_allocate(struct consumer *c)
{
	struct end *server = &c->server;
	int i;

	CHECK(connect_ends(c, RDMA_PS_TCP));
	CREATE(server->fast_mr, ib_alloc_fast_reg_mr(server->pd, PAGES));
	CREATE(server->pages, ib_alloc_fast_reg_page_list(server->id->device, PAGES + 1));
	CHECK_EQ(server->pages->max_page_list_len, PAGES + 1);
	for (i = 0; i < PAGES; i++)
		server->pages->page_list[i] = server->dma + (PAGES - 1 - i) * PAGE_SIZE;
	return true;
}

static bool connect_and_register(struct consumer *c)
{
	struct request *request = make_chain(c, 1);

	CHECK(connect_and_allocate(c));
	set_registration(request, &c->server, renew_key(c->server.fast_mr));
	CHECK(post(&c->server, request));
	CHECK(completes(&c->server, 0, IB_WC_FAST_REG_MR));
	return true;
}

static bool write_ends_in(struct consumer *c, u32 rkey, u32 length, enum ib_wc_status status)
{
	struct request *write = make_chain(c, 1);
	struct ib_wc wc;

	memset(c->server.buffer, 0, BYTES);
	get_random_bytes(c->client.buffer, BYTES);
	set_local(write, &c->client, 0, length);
	set_rdma(write, IB_WR_RDMA_WRITE, IOVA, rkey);
	CHECK(post(&c->client, write));
	CHECK(next_completion(&c->client, &wc));
	CHECK_EQ(wc.status, status);
	return true;
}

static bool key_works(struct consumer *c, u32 rkey)
{
	u32 i;

	CHECK(write_ends_in(c, rkey, LENGTH, IB_WC_SUCCESS));
	for (i = 0; i < BYTES; i++) {
		u8 *page = c->server.buffer + (PAGES - 1 - i / PAGE_SIZE) * PAGE_SIZE;
		bool inside = i >= OFFSET && i < OFFSET + LENGTH;

		CHECK_EQ(page[i % PAGE_SIZE], inside ? c->client.buffer[i - OFFSET] : 0);
	}
	return true;
}

/* Ends the connection. */
static bool write_is_denied(struct consumer *c, u32 rkey, u32 length)
{
	CHECK(write_ends_in(c, rkey, length, IB_WC_REM_ACCESS_ERR));
	CHECK(!memchr_inv(c->server.buffer, 0, BYTES));
	return true;
}

bool case_fast_registration(struct consumer *c)
{
	struct ib_mr_attr attr;
	struct request *chain;
	struct ib_mr *mr;

	CHECK(connect_and_register(c));
	mr = c->server.fast_mr;
	CHECK(key_works(c, mr->rkey));

	CHECK_EQ(ib_query_mr(mr, &attr), 0);
	CHECK(attr.pd == c->server.pd);
	CHECK_EQ(attr.device_virt_addr, IOVA);
	CHECK_EQ(attr.size, LENGTH);
	CHECK_EQ(attr.mr_access_flags, RIGHTS);
	CHECK_EQ(attr.lkey, mr->lkey);
	CHECK_EQ(attr.rkey, mr->rkey);

	/* The way in which old consumers reuse a region. */
	chain = make_chain(c, 2);
	set_invalidation(&chain[0], IB_WR_LOCAL_INV, mr->rkey);
	set_registration(&chain[1], &c->server, renew_key(mr));
	CHECK(post(&c->server, chain));
	CHECK(completes(&c->server, 0, IB_WC_LOCAL_INV));
	CHECK(completes(&c->server, 1, IB_WC_FAST_REG_MR));
	CHECK(key_works(c, mr->rkey));

	CHECK(write_is_denied(c, mr->rkey, LENGTH + 1));
	return true;
}

bool case_local_invalidation(struct consumer *c)
{
	struct request *request;

	CHECK(connect_and_register(c));
	CHECK(key_works(c, c->server.fast_mr->rkey));
	request = make_chain(c, 1);
	set_invalidation(request, IB_WR_LOCAL_INV, c->server.fast_mr->rkey);
	CHECK(post(&c->server, request));
	CHECK(completes(&c->server, 0, IB_WC_LOCAL_INV));
	CHECK(write_is_denied(c, c->server.fast_mr->rkey, LENGTH));
	return true;
}

bool case_remote_invalidation(struct consumer *c)
{
	struct request *request;
	struct ib_wc wc;

	CHECK(connect_and_register(c));
	request = make_chain(c, 1);
	set_invalidation(request, IB_WR_SEND_WITH_INV, c->server.fast_mr->rkey);
	CHECK(post_receive(&c->server, 0, 0, BYTES));
	CHECK(post(&c->client, request));
	CHECK(completes(&c->client, 0, IB_WC_SEND));
	CHECK(next_completion(&c->server, &wc));
	CHECK(wc.wc_flags & IB_WC_WITH_INVALIDATE);
	CHECK_EQ(wc.ex.invalidate_rkey, c->server.fast_mr->rkey);
	CHECK(write_is_denied(c, c->server.fast_mr->rkey, LENGTH));
	return true;
}

static bool refused(struct end *end, struct request *chain, int position, int err)
{
	struct ib_send_wr *bad = NULL;

	CHECK_EQ(ib_post_send(end->id->qp, &chain->wr, &bad), err);
	CHECK(bad == &chain[position].wr);
	return true;
}

#define CHECK_REFUSED_WITH(member, value) do {				\
	set_registration(request, server, server->fast_mr->rkey);	\
	request->wr.wr.fast_reg.member = (value);			\
	CHECK(refused(server, request, 0, -EINVAL));			\
} while (0)

bool case_bad_registrations(struct consumer *c)
{
	struct end *server = &c->server;
	struct request *request;

	CHECK(connect_and_register(c));
	request = make_chain(c, 1);
	CHECK_REFUSED_WITH(rkey, ~server->fast_mr->rkey);
	CHECK_REFUSED_WITH(rkey, server->dma_mr->rkey);
	CHECK_REFUSED_WITH(page_list, NULL);
	CHECK_REFUSED_WITH(page_list_len, 0);
	CHECK_REFUSED_WITH(page_list_len, PAGES - 1);
	CHECK_REFUSED_WITH(page_list_len, PAGES + 1);
	CHECK_REFUSED_WITH(page_shift, 9);
	CHECK_REFUSED_WITH(page_shift, 64);
	CHECK_REFUSED_WITH(length, 0);
	CHECK_REFUSED_WITH(length, BYTES - OFFSET + 1);
	server->pages->page_list[1] += 8;
	CHECK_REFUSED_WITH(length, LENGTH);

	/* None of them has touched the region. */
	CHECK(key_works(c, server->fast_mr->rkey));
	return true;
}

bool case_two_registrations_in_a_chain(struct consumer *c)
{
	struct request *chain = make_chain(c, 2);
	struct end *server = &c->server;

	CHECK(connect_and_allocate(c));
	set_registration(&chain[0], server, renew_key(server->fast_mr));
	set_registration(&chain[1], server, server->fast_mr->rkey ^ 0x80);
	CHECK(refused(server, chain, 1, -EBUSY));
	CHECK(completes(server, 0, IB_WC_FAST_REG_MR));
	CHECK(key_works(c, server->fast_mr->rkey));
	return true;
}

/* Invalidates the region and registers it again, with a key that the region has yet to get. */
static struct request *renewal(struct consumer *c)
{
	struct request *chain = make_chain(c, 2);

	set_invalidation(&chain[0], IB_WR_LOCAL_INV, c->server.fast_mr->rkey);
	chain[0].wr.send_flags = IB_SEND_FENCE;
	set_registration(&chain[1], &c->server, ib_inc_rkey(c->server.fast_mr->rkey));
	return chain;
}

/* The client has posted no receive, so the SEND stays, and a fence holds up what is behind it. */
bool case_registration_behind_a_queued_one(struct consumer *c)
{
	struct end *server = &c->server;
	struct request *chain;

	CHECK(connect_and_allocate(c));
	chain = make_chain(c, 3);
	set_local(&chain[1], server, 0, 8);
	set_rdma(&chain[1], IB_WR_RDMA_READ, c->client.dma, c->client.dma_mr->rkey);
	set_registration(&chain[2], server, renew_key(server->fast_mr));
	chain[2].wr.send_flags |= IB_SEND_FENCE;
	CHECK(post(server, chain));

	swap(server->pages->page_list[0], server->pages->page_list[1]);
	CHECK(refused(server, renewal(c) + 1, 0, -EBUSY));

	CHECK(post_receive(&c->client, 9, 0, BYTES));
	CHECK(completes(&c->client, 9, IB_WC_RECV));
	CHECK(completes(server, 0, IB_WC_SEND));
	CHECK(completes(server, 1, IB_WC_RDMA_READ));
	CHECK(completes(server, 2, IB_WC_FAST_REG_MR));
	CHECK(key_works(c, server->fast_mr->rkey));
	return true;
}

static struct request *send_from_region(struct consumer *c)
{
	struct request *send = make_chain(c, 1);

	set_local(send, &c->server, 0, 1);
	send->sge.addr = IOVA;
	send->sge.lkey = c->server.fast_mr->lkey;
	return send;
}

bool case_registration_behind_a_queued_use(struct consumer *c)
{
	struct end *server = &c->server;
	struct request *request;

	CHECK(connect_and_register(c));
	server->buffer[(PAGES - 1) * PAGE_SIZE + OFFSET] = 77;
	CHECK(post(server, send_from_region(c)));

	swap(server->pages->page_list[0], server->pages->page_list[1]);
	CHECK(refused(server, renewal(c) + 1, 0, -EBUSY));
	swap(server->pages->page_list[0], server->pages->page_list[1]);

	CHECK(post_receive(&c->client, 9, 0, BYTES));
	CHECK(completes(&c->client, 9, IB_WC_RECV));
	CHECK_EQ(c->client.buffer[0], 77);
	CHECK(completes(server, 0, IB_WC_SEND));

	/* A use that the provider refuses holds nothing up. */
	request = send_from_region(c);
	request->wr.opcode = IB_WR_MASKED_ATOMIC_FETCH_AND_ADD;
	CHECK(refused(server, request, 0, -EINVAL));

	CHECK(post(server, renewal(c)));
	CHECK(completes(server, 1, IB_WC_FAST_REG_MR));
	CHECK(key_works(c, ib_inc_rkey(server->fast_mr->rkey)));
	return true;
}

/* As a storage client does: nothing on its send queue is signalled. */
bool case_registration_after_the_peers_reply(struct consumer *c)
{
	struct end *client = &c->client, *server = &c->server;
	struct request *chain;

	CHECK(connect_and_allocate(c));
	CHECK(post_receive(client, 8, 0, BYTES));
	CHECK(post_receive(server, 9, 0, BYTES));
	chain = make_chain(c, 2);
	set_registration(&chain[0], server, renew_key(server->fast_mr));
	chain[0].wr.send_flags = 0;
	chain[1].wr.send_flags = 0;
	CHECK(post(server, chain));

	CHECK(completes(client, 8, IB_WC_RECV));
	CHECK(post(client, make_chain(c, 1)));
	CHECK(completes(client, 0, IB_WC_SEND));
	CHECK(completes(server, 9, IB_WC_RECV));

	CHECK(post(server, renewal(c)));
	CHECK(completes(server, 1, IB_WC_FAST_REG_MR));
	CHECK(key_works(c, ib_inc_rkey(server->fast_mr->rkey)));
	return true;
}

bool case_registration_behind_a_refusal(struct consumer *c)
{
	struct end *server = &c->server;
	struct request *chain;

	CHECK(connect_and_register(c));
	chain = make_chain(c, 2);
	chain[0].wr.num_sge = server->cap.max_send_sge + 1;
	chain[0].wr.sg_list = (struct ib_sge *)server->buffer;
	set_registration(&chain[1], server, server->fast_mr->rkey ^ 0x80);
	swap(server->pages->page_list[0], server->pages->page_list[1]);
	CHECK(refused(server, chain, 0, -EINVAL));
	CHECK(key_works(c, server->fast_mr->rkey));
	return true;
}
