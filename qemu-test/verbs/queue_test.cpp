// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Completion queues and shared receive queues.
#include "fixture.hpp"

namespace {

struct Cq : Verbs {
    Pair receiving_into(ibv_cq *cq) { return join(near.new_qp(), far.new_qp({.cq = cq})); }

    // Make `count` receives complete, numbered on from the last.
    void deliver(Pair qps, int count, unsigned flags = 0)
    {
        while (count--) {
            receive(qps.receiver, {}, delivered++);
            execute(qps.sender, {.flags = IBV_SEND_SIGNALED | flags});
        }
    }

    bool notified(Clock::duration within)
    {
        ibv_cq *cq;
        void *context;

        if (!readable(channel->fd, within))
            return false;
        check(ibv_get_cq_event(channel, &cq, &context) ? errno : 0, "get CQ event");
        ibv_ack_cq_events(cq, 1);
        return true;
    }

    ibv_comp_channel *channel =
        far.own(ibv_create_comp_channel(far.context), ibv_destroy_comp_channel, "channel");
    uint64_t delivered = 0;
};

TEST_F(Cq, HoldsAsManyAsItSays)
{
    ibv_cq *cq = far.new_cq(20);

    ASSERT_GE(cq->cqe, 20);
    deliver(receiving_into(cq), cq->cqe);
    for (uint64_t id = 0; id < delivered; ++id)
        ASSERT_EQ(completion(cq).wr_id, id);
    EXPECT_FALSE(far.raises(IBV_EVENT_CQ_ERR, 0s));
}

TEST_F(Cq, OverrunRaisesAnEvent)
{
    ibv_cq *cq = far.new_cq(4);
    Pair qps = receiving_into(cq);

    deliver(qps, cq->cqe);
    receive(qps.receiver, {});
    post(qps.sender, {});
    EXPECT_TRUE(far.raises(IBV_EVENT_CQ_ERR));
}

TEST_F(Cq, ResizingKeepsWhatItHolds)
{
    ibv_cq *cq = far.new_cq(7);
    Pair qps = receiving_into(cq);
    uint64_t next = 0;

    // Leave entries on both sides of the ring's end.
    deliver(qps, 6);
    while (next < 5)
        ASSERT_EQ(completion(cq).wr_id, next++);
    deliver(qps, 5);

    ASSERT_EQ(ibv_resize_cq(cq, 100), 0);
    ASSERT_GE(cq->cqe, 100);
    deliver(qps, 50);
    EXPECT_NE(ibv_resize_cq(cq, 10), 0);
    ASSERT_EQ(ibv_resize_cq(cq, 60), 0);
    while (next < delivered)
        ASSERT_EQ(completion(cq).wr_id, next++);
    EXPECT_TRUE(quiet(cq));
}

TEST_F(Cq, NotifiesOnceForEachArming)
{
    ibv_cq *cq = far.new_cq(16, channel);
    Pair qps = receiving_into(cq);

    deliver(qps, 1);
    EXPECT_FALSE(notified(lull));
    completion(cq);
    ASSERT_EQ(ibv_req_notify_cq(cq, 0), 0);
    deliver(qps, 2);
    EXPECT_TRUE(notified(patience));
    EXPECT_FALSE(notified(lull));
}

TEST_F(Cq, ArmedForSolicitedWaitsForOneOrForAnError)
{
    ibv_cq *cq = far.new_cq(16, channel);
    Pair qps = receiving_into(cq);

    ASSERT_EQ(ibv_req_notify_cq(cq, 1), 0);
    deliver(qps, 1);
    EXPECT_FALSE(notified(lull));
    deliver(qps, 1, IBV_SEND_SOLICITED);
    EXPECT_TRUE(notified(patience));

    ASSERT_EQ(ibv_req_notify_cq(cq, 1), 0);
    receive(qps.receiver, {});
    move(qps.receiver, IBV_QPS_ERR);
    EXPECT_TRUE(notified(patience));
}

TEST_F(Cq, InUseCannotBeDestroyed)
{
    ibv_cq *cq = far.new_cq(16);
    Pair qps = receiving_into(cq);

    ASSERT_EQ(far.destroy(cq), EBUSY);
    exchange(qps);
}

struct Srq : Verbs {
    Pair attach() { return join(near.new_qp(), far.new_qp({.srq = srq})); }

    void fill(uint64_t count)
    {
        while (count--)
            receive(qps.receiver, {far.memory.sge(0, 4000)}, posted++);
    }

    // Send a message, which must take the oldest receive.
    void consume(Pair through)
    {
        execute(through.sender, work(IBV_WR_SEND, 3000));

        ibv_wc received = completion(far.cq);
        EXPECT_EQ(received.wr_id, consumed++);
        EXPECT_EQ(received.qp_num, through.receiver->qp_num);
    }

    int modify(ibv_srq_attr attributes, int mask) { return ibv_modify_srq(srq, &attributes, mask); }

    ibv_srq_attr attributes()
    {
        ibv_srq_attr now;

        check(ibv_query_srq(srq, &now), "query SRQ");
        return now;
    }

    ibv_srq *srq = far.new_srq(15);
    Pair qps = attach();
    uint64_t posted = 0, consumed = 0;
};

TEST_F(Srq, ServesSeveralQpsInOrder)
{
    Pair other = attach();

    fill(10);
    while (consumed < posted)
        consume(consumed % 3 ? qps : other);
    exchange(other);
}

TEST_F(Srq, ServesDatagrams)
{
    exchange(join(near.new_qp({.type = IBV_QPT_UD}), far.new_qp({.type = IBV_QPT_UD, .srq = srq})));
}

TEST_F(Srq, EmptyMakesTheSenderWait)
{
    post(qps.sender, work(IBV_WR_SEND, 100));
    EXPECT_TRUE(quiet(near.cq));
    fill(1);
    completion(near.cq);
    completion(far.cq);
}

TEST_F(Srq, LimitFiresOnceWhenFewerRemain)
{
    fill(6);
    ASSERT_EQ(modify({.srq_limit = 4}, IBV_SRQ_LIMIT), 0);
    EXPECT_EQ(attributes().srq_limit, 4u);
    consume(qps);
    consume(qps);
    EXPECT_FALSE(far.raises(IBV_EVENT_SRQ_LIMIT_REACHED, lull));
    consume(qps);
    EXPECT_TRUE(far.raises(IBV_EVENT_SRQ_LIMIT_REACHED));
    EXPECT_EQ(attributes().srq_limit, 0u);
    consume(qps);
    EXPECT_FALSE(far.raises(IBV_EVENT_SRQ_LIMIT_REACHED, lull));
}

TEST_F(Srq, LimitCannotExceedTheSize)
{
    EXPECT_EQ(modify({.srq_limit = attributes().max_wr + 1}, IBV_SRQ_LIMIT), EINVAL);
}

TEST_F(Srq, ResizingKeepsWhatItHolds)
{
    fill(12);
    while (consumed < 10)
        consume(qps);
    fill(10);

    ASSERT_EQ(modify({.max_wr = 100}, IBV_SRQ_MAX_WR), 0);
    EXPECT_GE(attributes().max_wr, 100u);
    fill(60);
    EXPECT_NE(modify({.max_wr = 20}, IBV_SRQ_MAX_WR), 0);
    while (consumed < posted)
        consume(qps);
}

TEST_F(Srq, QpInErrorSaysThatItTakesNoMoreAndFlushesNone)
{
    Pair other = attach();

    fill(2);
    move(qps.receiver, IBV_QPS_ERR);
    EXPECT_TRUE(far.raises(IBV_EVENT_QP_LAST_WQE_REACHED));
    EXPECT_TRUE(quiet(far.cq));
    consume(other);
}

} // namespace
