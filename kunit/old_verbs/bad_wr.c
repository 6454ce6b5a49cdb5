// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A refused request: bad_wr names it, all before it are posted, and none after it. */
#include "consumer.h"

#define CHAIN	20	/* more than two of the header's batches */
#define MARKER	999

/* Nothing else is on the send queue if a request posted now is the next to complete. */
static bool nothing_else_was_posted(struct consumer *c)
{
	struct request *marker = make_chain(c, 1);

	marker->wr.wr_id = MARKER;
	set_rdma(marker, IB_WR_RDMA_WRITE, c->server.dma, c->server.dma_mr->rkey);
	CHECK(post(&c->client, marker));
	CHECK(completes(&c->client, MARKER, IB_WC_RDMA_WRITE));
	return true;
}

/* Request i writes byte i. */
static bool refuse_at(struct consumer *c, int position, void (*spoil)(struct ib_send_wr *wr))
{
	struct end *client = &c->client, *server = &c->server;
	struct request *chain = make_chain(c, CHAIN), *copy = chain + CHAIN;
	struct ib_send_wr *bad = NULL;
	int i;

	memset(client->buffer, 1, CHAIN);
	memset(server->buffer, 0, CHAIN);
	for (i = 0; i < CHAIN; i++) {
		set_local(&chain[i], client, i, 1);
		set_rdma(&chain[i], IB_WR_RDMA_WRITE, server->dma + i, server->dma_mr->rkey);
	}
	spoil(&chain[position].wr);
	memcpy(copy, chain, CHAIN * sizeof(*chain));

	CHECK_EQ(ib_post_send(client->id->qp, &chain->wr, &bad), -EINVAL);
	CHECK(bad == &chain[position].wr);
	CHECK(!memcmp(copy, chain, CHAIN * sizeof(*chain)));

	for (i = 0; i < position; i++)
		CHECK(completes(client, i, IB_WC_RDMA_WRITE));
	CHECK(nothing_else_was_posted(c));
	for (i = 0; i < CHAIN; i++)
		CHECK_EQ(server->buffer[i], i < position);
	return true;
}

static bool refuse_at_each_position(struct consumer *c, void (*spoil)(struct ib_send_wr *wr))
{
	int position;

	CHECK(connect_ends(c, RDMA_PS_TCP));
	for (position = 0; position < CHAIN; position++)
		CHECK(refuse_at(c, position, spoil));
	return true;
}

static struct ib_sge too_many_sges[64];

static void give_too_many_sges(struct ib_send_wr *wr)
{
	wr->sg_list = too_many_sges;
	wr->num_sge = ARRAY_SIZE(too_many_sges);
}

bool case_refusal_by_the_provider(struct consumer *c)
{
	return refuse_at_each_position(c, give_too_many_sges);
}

static void give_no_translation(struct ib_send_wr *wr)
{
	wr->opcode = IB_WR_RESERVED1;
}

bool case_refusal_by_the_header(struct consumer *c)
{
	return refuse_at_each_position(c, give_no_translation);
}

/* The server has posted no receive yet, so no SEND leaves the queue. */
bool case_refusal_by_a_full_queue(struct consumer *c)
{
	struct request *chain = make_chain(c, ARRAY_SIZE(c->chain));
	struct ib_send_wr *bad = NULL;
	int i, room;

	CHECK(connect_ends(c, RDMA_PS_TCP));
	room = c->client.cap.max_send_wr;
	CHECK(room < ARRAY_SIZE(c->chain) && room <= c->server.cap.max_recv_wr);
	CHECK_EQ(ib_post_send(c->client.id->qp, &chain->wr, &bad), -ENOMEM);
	CHECK(bad == &chain[room].wr);

	for (i = 0; i < room; i++)
		CHECK(post_receive(&c->server, i, 0, BYTES));
	for (i = 0; i < room; i++)
		CHECK(completes(&c->client, i, IB_WC_SEND));
	CHECK(nothing_else_was_posted(c));
	return true;
}

bool case_refusal_of_a_receive(struct consumer *c)
{
	struct ib_recv_wr second = {
		.sg_list = too_many_sges,
		.num_sge = ARRAY_SIZE(too_many_sges),
	};
	struct ib_recv_wr first = { .next = &second, .wr_id = 5 }, *bad = NULL;

	CHECK(connect_ends(c, RDMA_PS_TCP));
	CHECK_EQ(ib_post_recv(c->server.id->qp, &first, &bad), -EINVAL);
	CHECK(bad == &second);
	CHECK(post(&c->client, make_chain(c, 1)));
	CHECK(completes(&c->server, 5, IB_WC_RECV));
	return true;
}
