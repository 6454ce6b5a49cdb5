// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// core.h: C's handles and errnos on the outside, the core's types on the inside.
#include <core.h>
#include <objects/object_faults.hpp>
#include <runner/device.hpp>

using namespace rxe;
using kxx::to_errno;

namespace rxe {

// What is behind each of C's handles. These are never called.
Device *behind(rxe_core_device *);
ProtectionDomain *behind(rxe_core_pd *);
AddressHandle *behind(rxe_core_ah *);
Region *behind(rxe_core_mr *);
Window *behind(rxe_core_mw *);
PageMap *behind(rxe_core_space *);
Fetch *behind(rxe_core_fetch *);
PageWait *behind(rxe_core_prefetch *);
CompletionQueue *behind(rxe_core_cq *);
ReceiveQueue *behind(rxe_core_srq *);
QueuePair *behind(rxe_core_qp *);

} // namespace rxe

namespace {

template <typename Handle>
auto &of(Handle *handle)
{
    return *reinterpret_cast<decltype(behind(handle))>(handle);
}

template <typename Handle>
void set(Handle **handle, decltype(behind(*handle)) object)
{
    *handle = reinterpret_cast<Handle *>(object);
}

template <typename T, typename Out>
int give(Result<T> result, Out *out)
{
    if (result)
        *out = result.take();
    return to_errno(result);
}

template <typename T, typename Handle>
int give_handle(Result<Box<T>> result, Handle **handle)
{
    if (result)
        set(handle, result.take().release());
    return to_errno(result);
}

template <typename T, typename Handle>
int give_key(Result<T *> result, Handle **handle, u32 *key)
{
    if (T *object = result.take()) {
        set(handle, object);
        *key = object->grant.key.value();
    }
    return to_errno(result);
}

template <typename T, typename Quota, typename... Args>
Result<Box<T>> make_within(Quota &quota, Args &&...args)
{
    KXX_TRY(quota.take());
    Result<Box<T>> made = kxx::make<T>(KXX_MAY_SLEEP, args...);
    if (!made)
        quota.give_back();
    return made;
}

Result<Box<AddressHandle>> make_ah(const ProtectionDomain &pd, const rxe_address &address,
                                   kxx_context context)
{
    const Route route = KXX_TRY(Route::to(pd.adapter, address));
    Box<AddressHandle> ah = KXX_TRY(kxx::make<AddressHandle>(context, pd, route));
    ah->number = KXX_TRY(pd.adapter.address_handles.insert(*ah));
    return ah;
}

Result<Box<QueuePair>> make_qp(const rxe_qp_init &init)
{
    const QueuePair::Parts parts{of(init.pd), of(init.send_cq), of(init.receive_cq),
                                 init.srq ? &of(init.srq) : nullptr};
    auto &device = static_cast<Device &>(parts.pd.adapter);
    Box<QueuePair> qp = KXX_TRY(QueuePair::make(device, init, parts));
    KXX_TRY(device.add(*qp));
    return qp;
}

Result<Box<PageWait>> prefetch(const ProtectionDomain &pd, rxe_advice advice, const Sge &sge,
                               bool is_awaited)
{
    Box<Fetch> fetch = KXX_TRY(kxx::make<Fetch>(KXX_MAY_SLEEP));
    Box<PageWait> wait;
    if (is_awaited)
        wait = KXX_TRY(kxx::make<PageWait>(KXX_MAY_SLEEP));

    const RunSection section;
    const Miss miss = KXX_TRY(pd.adapter.keys.advised(pd, advice, sge));
    if (miss.needed > 0) {
        fetch->aim(miss, advice == RXE_PREFETCH_NO_FAULT ? Fetch::Purpose::Survey
                                                         : Fetch::Purpose::Prefetch);
        KXX_TRY(miss.map->start(kxx::move(fetch), wait.get()));
    }
    return wait;
}

template <typename T>
Keys &keys_of(const T &object)
{
    return object.grant.pd->adapter.keys;
}

} // namespace

int rxe_core_device_create(rxe_host_device *host, rxe_core_device **device)
{
    return give_handle(kxx::make<Device>(KXX_MAY_SLEEP, host), device);
}

void rxe_core_device_destroy(rxe_core_device *device)
{
    kxx::destroy(&of(device));
}

void rxe_core_set_mtu(rxe_core_device *device, u32 bytes)
{
    of(device).mtu.store(bytes);
}

u16 rxe_core_pkey(rxe_core_device *device, u32 index)
{
    return of(device).partitions.at(index).value();
}

int rxe_core_pkey_get(rxe_core_device *device, u16 pkey, bool *changed)
{
    return give(of(device).partitions.get(Pkey(pkey)), changed);
}

bool rxe_core_pkey_put(rxe_core_device *device, u16 pkey)
{
    return of(device).partitions.put(Pkey(pkey));
}

void rxe_core_receive(rxe_core_device *device, const rxe_batch *batch, u32 footprint, u16 vlan)
{
    ReceivedBatch received(of(device), *batch, footprint, vlan);
    of(device).receive(received);
}

u32 rxe_core_score(rxe_core_device *device, const rxe_batch *batch, bool on_arrival_link,
                   bool visible)
{
    return of(device).score(*batch, on_arrival_link, visible);
}

int rxe_core_faults_add(rxe_core_device *device, const char *text, u32 bytes, u64 seed,
                        rxe_refusal *refusal)
{
    faults::Refusal why;
    const Result<> result = of(device).faults.add({text, bytes}, seed, why);
    *refusal = {why.word.data(), u32(why.word.size()), why.reason};
    return to_errno(result);
}

int rxe_core_faults_remove(rxe_core_device *device, u32 number)
{
    return to_errno(of(device).faults.remove(number));
}

bool rxe_core_faults_report(rxe_core_device *device, u32 after, rxe_rule_report *report)
{
    return of(device).faults.report(after, *report);
}

rxe_fault_news rxe_core_faults_work(rxe_core_device *device)
{
    return of(device).injector.run();
}

void rxe_core_faults_stop(rxe_core_device *device)
{
    of(device).faults.stop();
}

int rxe_core_verb_fault(rxe_core_device *device, rxe_verb verb, const rxe_process *process)
{
    return to_errno(meet_verb_faults(of(device), verb, process));
}

int rxe_core_pd_create(rxe_core_device *device, rxe_core_pd **pd)
{
    return give_handle(make_within<ProtectionDomain>(of(device).pds, of(device)), pd);
}

void rxe_core_pd_destroy(rxe_core_pd *pd)
{
    of(pd).adapter.pds.give_back();
    kxx::destroy(&of(pd));
}

int rxe_core_ah_create(rxe_core_pd *pd, const rxe_address *address, bool may_sleep,
                       rxe_core_ah **ah, u32 *number)
{
    const int error =
        give_handle(make_ah(of(pd), *address, may_sleep ? KXX_MAY_SLEEP : KXX_ATOMIC), ah);
    if (!error)
        *number = of(*ah).number;
    return error;
}

void rxe_core_ah_destroy(rxe_core_ah *ah)
{
    of(ah).pd->adapter.address_handles.remove(of(ah).number);
    kxx::destroy(&of(ah));
}

int rxe_core_mr_check_access(u32 access)
{
    return to_errno(Keys::check_access(access));
}

int rxe_core_mr_create(rxe_core_pd *pd, rxe_mr_kind kind, rxe_core_mr **mr, u32 *key)
{
    return give_key(of(pd).adapter.keys.create_region(of(pd), kind), mr, key);
}

int rxe_core_mr_register(rxe_core_mr *mr, const rxe_registration *registration,
                         const rxe_pages *pages)
{
    const Grant grant{
        &of(registration->pd), {}, registration->access, registration->iova, registration->length};
    return to_errno(keys_of(of(mr)).register_region(of(mr), grant, *pages));
}

void rxe_core_mr_unmap(rxe_core_mr *mr)
{
    keys_of(of(mr)).map(of(mr), {});
}

void rxe_core_mr_map(rxe_core_mr *mr, const rxe_pages *pages)
{
    keys_of(of(mr)).map(of(mr), *pages);
}

int rxe_core_mr_destroy(rxe_core_mr *mr)
{
    return to_errno(keys_of(of(mr)).destroy(of(mr)));
}

int rxe_core_mw_create(rxe_core_pd *pd, u32 type, rxe_core_mw **mw, u32 *key)
{
    return give_key(of(pd).adapter.keys.create_window(of(pd), type), mw, key);
}

void rxe_core_mw_destroy(rxe_core_mw *mw)
{
    keys_of(of(mw)).destroy(of(mw));
}

int rxe_core_space_create(rxe_core_device *device, rxe_host_space *host, u64 pages, u32 shift,
                          rxe_core_space **space)
{
    return give_handle(kxx::make<PageMap>(KXX_MAY_SLEEP, of(device).host, host,
                                          kxx::min(pages, PageTable::kMostPages), shift),
                       space);
}

void rxe_core_space_invalidate(rxe_core_space *space, u64 first, u64 end)
{
    of(space).invalidate({first, end});
}

void rxe_core_space_close(rxe_core_space *space)
{
    of(space).close();
}

void rxe_core_space_destroy(rxe_core_space *space)
{
    kxx::destroy(&of(space));
}

void rxe_core_space_counts(rxe_core_space *space, rxe_page_counts *counts)
{
    *counts = of(space).counts();
}

rxe_fetch_step rxe_core_fetch_next(rxe_core_fetch *fetch, rxe_look *look)
{
    return of(fetch).next(*look);
}

void rxe_core_fetch_found(rxe_core_fetch *fetch, u8 *const *pages, int result)
{
    if (result > 0)
        of(fetch).on_pages({pages, size_t(result)});
    else
        of(fetch).on_no_page(Errno(-result));
}

void rxe_core_fetch_end(rxe_core_fetch *fetch)
{
    of(fetch).end();
}

bool rxe_core_fetch_may_sleep(rxe_core_fetch *fetch, u32 all, u32 own)
{
    return of(fetch).may_sleep(all, own);
}

bool rxe_core_fetch_is_outdated(rxe_core_fetch *fetch)
{
    return of(fetch).is_outdated();
}

int rxe_core_prefetch_start(rxe_core_pd *pd, rxe_advice advice, const rxe_abi_sge *sge,
                            rxe_core_prefetch **handle)
{
    Result<Box<PageWait>> wait = prefetch(of(pd), advice, *sge, handle != nullptr);
    return handle ? give_handle(kxx::move(wait), handle) : to_errno(wait);
}

bool rxe_core_prefetch_is_done(rxe_core_prefetch *prefetch)
{
    return !of(prefetch).is_pending();
}

int rxe_core_prefetch_end(rxe_core_prefetch *prefetch)
{
    const Box<PageWait> wait(&of(prefetch));
    const Result<> result = wait->is_pending() ? Errno::Interrupted : wait->result();
    wait->abandon();
    return to_errno(result);
}

int rxe_core_cq_plan(u32 entries, rxe_ring *ring)
{
    return give(CompletionQueue::plan(entries), ring);
}

int rxe_core_cq_create(rxe_core_device *device, rxe_host_cq *host, bool user, const rxe_ring *ring,
                       rxe_core_cq **cq)
{
    return give_handle(make_within<CompletionQueue>(of(device).cqs, of(device), host, user, *ring),
                       cq);
}

int rxe_core_cq_resize(rxe_core_cq *cq, const rxe_ring *ring)
{
    return to_errno(of(cq).resize(*ring));
}

void rxe_core_cq_destroy(rxe_core_cq *cq)
{
    of(cq).adapter().cqs.give_back();
    kxx::destroy(&of(cq));
}

bool rxe_core_cq_arm(rxe_core_cq *cq, bool solicited_only)
{
    return of(cq).arm(solicited_only);
}

bool rxe_core_cq_poll(rxe_core_cq *cq, rxe_completion *completion)
{
    return of(cq).poll(*completion);
}

int rxe_core_srq_plan(u32 requests, u32 *sges, rxe_ring *ring)
{
    return give(ReceiveQueue::plan_shared(requests, *sges), ring);
}

int rxe_core_srq_create(rxe_core_pd *pd, rxe_host_srq *host, u32 sges, const rxe_ring *ring,
                        rxe_core_srq **srq)
{
    return give_handle(make_within<ReceiveQueue>(of(pd).adapter.srqs, of(pd), host, sges, *ring),
                       srq);
}

int rxe_core_srq_modify(rxe_core_srq *srq, const rxe_ring *ring, const u32 *limit)
{
    return to_errno(of(srq).modify(ring, limit));
}

u32 rxe_core_srq_limit(rxe_core_srq *srq)
{
    return of(srq).limit();
}

void rxe_core_srq_destroy(rxe_core_srq *srq)
{
    of(srq).pd().adapter.srqs.give_back();
    kxx::destroy(&of(srq));
}

int rxe_core_srq_post(rxe_core_srq *srq, u64 wr_id, const rxe_abi_sge *sges, u32 count)
{
    return to_errno(of(srq).post(wr_id, {sges, count}));
}

int rxe_core_qp_plan(rxe_qp_init *init)
{
    return to_errno(QueuePair::plan(*init));
}

int rxe_core_qp_create(const rxe_qp_init *init, rxe_core_qp **qp, u32 *qpn)
{
    const int error = give_handle(make_qp(*init), qp);
    if (!error)
        *qpn = of(*qp).context.qpn.value();
    return error;
}

int rxe_core_qp_modify(rxe_core_qp *qp, u32 from, const rxe_qp_attr *attr, u32 mask)
{
    return to_errno(of(qp).modify(rxe_qp_state(from), *attr, mask));
}

u32 rxe_core_qp_state(rxe_core_qp *qp)
{
    return of(qp).context.state();
}

void rxe_core_qp_query(rxe_core_qp *qp, rxe_qp_attr *attr)
{
    *attr = of(qp).query();
}

void rxe_core_qp_abort(rxe_core_qp *qp)
{
    of(qp).abort();
}

void rxe_core_qp_stop(rxe_core_qp *qp)
{
    of(qp).device.remove(of(qp));
}

void rxe_core_qp_destroy(rxe_core_qp *qp)
{
    const QpContext &context = of(qp).context;
    context.send_cq.forget(context.host);
    context.receive_cq.forget(context.host);
    kxx::destroy(&of(qp));
}

int rxe_core_qp_attach(rxe_core_qp *qp, const u8 gid[16])
{
    return to_errno(of(qp).device.groups.attach(Gid::from_bytes(gid), of(qp).context.qpn));
}

int rxe_core_qp_detach(rxe_core_qp *qp, const u8 gid[16])
{
    return to_errno(of(qp).device.groups.detach(Gid::from_bytes(gid), of(qp).context.qpn));
}

bool rxe_core_group_has_members(rxe_core_device *device, const u8 gid[16])
{
    return of(device).groups.members(Gid::from_bytes(gid)).count > 0;
}

int rxe_core_qp_post_send(rxe_core_qp *qp, const rxe_abi_request *request, const rxe_abi_sge *sges,
                          u32 count)
{
    return to_errno(of(qp).post_send(*request, {sges, count}));
}

int rxe_core_qp_post_receive(rxe_core_qp *qp, u64 wr_id, const rxe_abi_sge *sges, u32 count)
{
    return to_errno(of(qp).post_receive(wr_id, {sges, count}));
}

int rxe_core_qp_doorbell(rxe_core_qp *qp)
{
    return to_errno(of(qp).on_doorbell());
}

void rxe_core_qp_work(rxe_core_qp *qp)
{
    of(qp).on_worker();
}

void rxe_core_qp_overdue(rxe_core_qp *qp)
{
    of(qp).on_overdue();
}

void rxe_core_qp_timer(rxe_core_qp *qp)
{
    of(qp).on_timer();
}

void rxe_core_qp_drained(rxe_core_qp *qp)
{
    of(qp).on_drained();
}
