/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rxe

#if !defined(RXE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RXE_TRACE_H

#include <linux/tracepoint.h>

#include <accel/host.h>

#define RXE_TRACE_NAME_BYTES 24
#define rxe_trace_name(ib) strscpy(__entry->device, (ib)->name, RXE_TRACE_NAME_BYTES)

TRACE_EVENT(rxe_packet,
	TP_PROTO(const struct ib_device *ib, bool sent, u8 opcode, u32 dest_qpn, u32 psn,
		 u32 payload),
	TP_ARGS(ib, sent, opcode, dest_qpn, psn, payload),
	TP_STRUCT__entry(
		__array(char, device, RXE_TRACE_NAME_BYTES)
		__field(bool, sent)
		__field(u8, opcode)
		__field(u32, dest_qpn)
		__field(u32, psn)
		__field(u32, payload)
	),
	TP_fast_assign(
		rxe_trace_name(ib);
		__entry->sent = sent;
		__entry->opcode = opcode;
		__entry->dest_qpn = dest_qpn;
		__entry->psn = psn;
		__entry->payload = payload;
	),
	TP_printk("%s %s opcode=0x%02x dest_qpn=%u psn=%u payload=%u", __entry->device,
		  __entry->sent ? "sent" : "received", __entry->opcode, __entry->dest_qpn,
		  __entry->psn, __entry->payload)
);

TRACE_EVENT(rxe_ipoib_header,
	TP_PROTO(const struct net_device *dev, const struct rxe_accel_header *header),
	TP_ARGS(dev, header),
	TP_STRUCT__entry(
		__array(char, name, IFNAMSIZ)
		__field(u32, queue)
		__field(u32, dest_qpn)
		__field(u32, source_qpn)
		__field(u32, psn)
		__field(u32, qkey)
		__field(u32, payload)
		__field(u16, pkey)
		__field(u8, opcode)
		__field(u8, entropy)
	),
	TP_fast_assign(
		strscpy(__entry->name, dev->name, IFNAMSIZ);
		__entry->queue = header->queue;
		__entry->dest_qpn = header->dest_qpn;
		__entry->source_qpn = header->source_qpn;
		__entry->psn = header->psn;
		__entry->qkey = header->qkey;
		__entry->payload = header->payload;
		__entry->pkey = header->pkey;
		__entry->opcode = header->opcode;
		__entry->entropy = header->entropy;
	),
	TP_printk("%s queue=%u opcode=0x%02x pkey=0x%04x dest_qpn=%u psn=%u qkey=0x%x entropy=0x%02x source_qpn=%u payload=%u",
		  __entry->name, __entry->queue, __entry->opcode, __entry->pkey, __entry->dest_qpn,
		  __entry->psn, __entry->qkey, __entry->entropy, __entry->source_qpn,
		  __entry->payload)
);

TRACE_EVENT(rxe_completion,
	TP_PROTO(const struct ib_device *ib, const struct rxe_abi_completion *completion),
	TP_ARGS(ib, completion),
	TP_STRUCT__entry(
		__array(char, device, RXE_TRACE_NAME_BYTES)
		__field(u32, qpn)
		__field(u32, opcode)
		__field(u32, status)
		__field(u32, length)
	),
	TP_fast_assign(
		rxe_trace_name(ib);
		__entry->qpn = completion->qpn;
		__entry->opcode = completion->opcode;
		__entry->status = completion->status;
		__entry->length = completion->length;
	),
	TP_printk("%s qpn=%u opcode=%u status=%u length=%u", __entry->device, __entry->qpn,
		  __entry->opcode, __entry->status, __entry->length)
);

#define rxe_trace_state(state)								\
	__print_symbolic(state, { 0, "RESET" }, { 1, "INIT" }, { 2, "RTR" }, { 3, "RTS" },	\
			 { 4, "SQD" }, { 5, "SQE" }, { 6, "ERR" })

TRACE_EVENT(rxe_qp_state,
	TP_PROTO(const struct ib_device *ib, u32 qpn, u8 from, u8 to),
	TP_ARGS(ib, qpn, from, to),
	TP_STRUCT__entry(
		__array(char, device, RXE_TRACE_NAME_BYTES)
		__field(u32, qpn)
		__field(u8, from)
		__field(u8, to)
	),
	TP_fast_assign(
		rxe_trace_name(ib);
		__entry->qpn = qpn;
		__entry->from = from;
		__entry->to = to;
	),
	TP_printk("%s qpn=%u %s -> %s", __entry->device, __entry->qpn,
		  rxe_trace_state(__entry->from), rxe_trace_state(__entry->to))
);

#endif

/* GNU C defines this word, and would spoil the path. */
#undef linux
#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH linux
#define TRACE_INCLUDE_FILE rxe_trace
#include <trace/define_trace.h>
