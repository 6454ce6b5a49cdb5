// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What linux/faults.c does for injected faults, on any fake host.
#include "verbs.hpp"

#include <arpa/inet.h>

namespace fake {

std::string Node::try_faults(std::string_view rules, u64 seed)
{
    // A copy of just that size, so that ASan sees a read past its end.
    const std::vector<char> text(rules.begin(), rules.end());
    rxe_refusal refusal;
    const int error = rxe_core_faults_add(core, text.data(), text.size(), seed, &refusal);
    if (!refusal.reason)
        return error ? "errno " + std::to_string(-error) : "";
    require(error && refusal.word_bytes > 0 && refusal.word >= text.data() &&
                refusal.word + refusal.word_bytes <= text.data() + text.size(),
            "a refusal names no word of the rule");
    return std::string(refusal.word, refusal.word_bytes) + ": " + refusal.reason;
}

void Node::set_faults(std::string_view rules)
{
    const std::string refusal = try_faults(rules);
    require(refusal.empty(), refusal.c_str());
}

std::vector<rxe_rule_report> Node::faults() const
{
    std::vector<rxe_rule_report> reports;
    for (rxe_rule_report report{}; rxe_core_faults_report(core, report.number, &report);)
        reports.push_back(report);
    return reports;
}

void Node::do_fault_work()
{
    if (const rxe_fault_news latest = rxe_core_faults_work(core))
        news.push_back(latest);
}

} // namespace fake

const rxe_process *rxe_host_qp_owner(rxe_host_qp *host)
{
    const auto &qp = static_cast<fake::Qp &>(*host);
    return qp.user ? &qp.process : nullptr;
}

bool rxe_host_read_address(const char *text, u32 bytes, u8 gid[16])
{
    const std::string address(text, bytes);
    return inet_pton(AF_INET6, address.c_str(), gid) == 1 ||
           inet_pton(AF_INET6, ("::ffff:" + address).c_str(), gid) == 1;
}
