// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <faults/grammar.hpp>
#include <faults/names.hpp>

namespace rxe::faults {
namespace {

constexpr u64 kSecond = 1'000'000'000;

// What a word sets. A rule has at most one word for each.
enum class Field : u8 {
    Direction,
    Peer,
    Qp,
    Opcode,
    Mad,
    Method,
    Attribute,
    Process,
    Pid,
    WrId,
    Verb,
    Action,
    Nth,
    Times,
    Chance,
    Seed,
    After,
    For,
    Count,
};

struct Keyword {
    const char *name;
    Field field;
    u16 subjects;
    const char *wants; // the reason to refuse its value; null if it takes none
    Action action = kNothing;
};

constexpr u16 kOfAQp = kRequests | kObjects | kPage;
constexpr char kWantsCount[] = "needs a whole number from 1 on";
constexpr char kWantsDelay[] = "needs a time from 1us to 60s, such as 20ms";

constexpr Keyword kKeywords[] = {
    {"in", Field::Direction, kPacket, nullptr},
    {"out", Field::Direction, kPacket, nullptr},
    {"peer", Field::Peer, kPacket, "needs an IP address, or up to four with commas between them"},
    {"qp", Field::Qp, kPacket | kOfAQp, "needs a QP's number"},
    {"opcode", Field::Opcode, kPacket | kRequests, "needs an opcode that this subject can have"},
    {"mad", Field::Mad, kPacket, "needs any, smp, sa, perf, cm or the number of a class"},
    {"method", Field::Method, kPacket, "needs a MAD's method, such as get, or its number"},
    {"attribute", Field::Attribute, kPacket,
     "needs a number, or a name that suits the mad= before it, such as req for cm"},
    {"process", Field::Process, kOfAQp | kVerb, "needs a program's name, without its folder"},
    {"pid", Field::Pid, kOfAQp | kVerb, "needs a process ID"},
    {"wr_id", Field::WrId, kSend | kReceive, "needs a number of up to 64 bits"},
    {"name", Field::Verb, kVerb, "needs a verb that can fail, such as reg_mr"},

    {"drop", Field::Action, kPacket, nullptr, kDrop},
    {"delay", Field::Action, kPacket | kPage, kWantsDelay, kDelay},
    {"duplicate", Field::Action, kPacket, nullptr, kDuplicate},
    {"reorder", Field::Action, kPacket, nullptr, kReorder},
    {"corrupt", Field::Action, kPacket, nullptr, kCorrupt},
    {"status", Field::Action, kRequests, "needs an error status, such as rem_access_err", kStatus},
    {"rnr", Field::Action, kSend | kReceive, nullptr, kRnr},
    {"late", Field::Action, kSend | kReceive, kWantsDelay, kLate},
    {"errno", Field::Action, kVerb, "needs a name such as ENOMEM, or a number up to 133", kErrno},
    {"fatal", Field::Action, kDevice | kQp | kSrq, nullptr, kFatal},
    {"down", Field::Action, kPort, nullptr, kDown},
    {"up", Field::Action, kPort, nullptr, kUp},
    {"overrun", Field::Action, kCq, nullptr, kOverrun},
    {"limit", Field::Action, kSrq, nullptr, kLimit},
    {"fail", Field::Action, kPage, nullptr, kFail},

    {"nth", Field::Nth, kAnySubject, kWantsCount},
    {"times", Field::Times, kAnySubject, kWantsCount},
    {"chance", Field::Chance, kAnySubject,
     "needs a percentage from 0.0001% to 100%, with its sign"},
    {"seed", Field::Seed, kAnySubject, "needs a number of up to 64 bits"},
    {"after", Field::After, kAnySubject, "needs a time of up to 86400s, such as 2s"},
    {"for", Field::For, kPacket | kRequests | kVerb | kPort | kPage,
     "needs a time from 1us to 86400s, such as 2s"},
};

constexpr u16 operations_of(Subject subject)
{
    switch (subject) {
    case kPacket:
        return kForThePeer | kResponses;
    case kSend:
        return kForThePeer | kForThisSide;
    case kReceive:
        return kOpSend | kOpWrite;
    default:
        return kForThePeer;
    }
}

template <typename T>
bool read_wanted(Text text, u64 most, Wanted<T> &wanted)
{
    u64 value = 0;
    wanted.is_set = read_number(text, most, value);
    wanted.value = T(value);
    return wanted.is_set;
}

bool read_name(Span<const Name> names, Text text, u32 &value)
{
    const Name *name = find(names, text);
    if (name)
        value = name->value;
    return name;
}

bool read_name_or_number(Span<const Name> names, Text text, u64 most, Wanted<u32> &wanted)
{
    wanted.is_set = read_name(names, text, wanted.value);
    return wanted.is_set || read_wanted(text, most, wanted);
}

bool read_duration(Text text, u64 most_seconds, u64 &nanoseconds)
{
    return read_time(text, most_seconds * kSecond, nanoseconds) && nanoseconds >= 1000;
}

class Parser {
public:
    explicit Parser(Rule &rule) : match_(rule.match), effect_(rule.effect), rule_(rule) {}

    Refusal run(Text rest);

private:
    const char *take(Text word);
    bool read(const Keyword &keyword, Text value);
    bool read_peers(Text list);
    bool read_opcode(Text value);
    bool read_mad(Field field, Text value);
    bool read_process(Text name);
    bool read_action(Action action, Text value);
    bool read_chance(Text value);
    Refusal check_whole() const;
    void apply_defaults();

    Text word(Field field) const { return words_[u8(field)]; }
    bool has(Field field) const { return !word(field).empty(); }

    Match &match_;
    Effect &effect_;
    Rule &rule_;
    Text words_[u8(Field::Count)];
};

Refusal Parser::run(Text rest)
{
    const Text first = take_word(rest);
    const Name *subject = find(kSubjects, first);
    if (!subject)
        return {first, "is no subject: packet, send, receive, remote, verb, device, port, qp, cq, "
                       "srq or page comes first"};
    effect_.subject = Subject(subject->value);

    for (Text next = take_word(rest); !next.empty(); next = take_word(rest))
        if (const char *reason = take(next))
            return {next, reason};
    if (!effect_)
        return {first, "needs an action"};
    if (const Refusal refusal = check_whole())
        return refusal;
    apply_defaults();
    return {};
}

// Returns the reason to refuse it, if there is one.
const char *Parser::take(Text word)
{
    Text value = word;
    const Text key = take_until(value, '=');
    for (const Keyword &keyword : kKeywords) {
        if (!spells(key, keyword.name))
            continue;
        if (!(keyword.subjects & effect_.subject))
            return "does not go with this subject";
        if (!kxx::exchange(words_[u8(keyword.field)], word).empty())
            return keyword.action ? "is a second action" : "repeats what an earlier word has set";
        if (!keyword.wants && key.size() < word.size())
            return "takes no value";
        return read(keyword, keyword.wants ? value : key) ? nullptr : keyword.wants;
    }
    return "is not a word of a rule";
}

bool Parser::read(const Keyword &keyword, Text value)
{
    Schedule &schedule = rule_.schedule;
    switch (keyword.field) {
    case Field::Direction:
        match_.inbound = spells(value, "in");
        match_.outbound = !match_.inbound;
        return true;
    case Field::Peer:
        return read_peers(value);
    case Field::Qp:
        return read_wanted(value, kMask24, match_.qpn);
    case Field::Opcode:
        return read_opcode(value);
    case Field::Mad:
    case Field::Method:
    case Field::Attribute:
        return read_mad(keyword.field, value);
    case Field::Process:
        return read_process(value);
    case Field::Pid:
        return read_wanted(value, __INT_MAX__, match_.pid);
    case Field::WrId:
        return read_wanted(value, ~0ULL, match_.wr_id);
    case Field::Verb:
        return match_.code.is_set =
                   read_name(kVerbs, without_prefix(value, "ibv_"), match_.code.value);
    case Field::Action:
        return read_action(keyword.action, value);
    case Field::Nth:
        return read_number(value, ~0ULL, schedule.nth) && schedule.nth;
    case Field::Times:
        return read_number(value, ~0ULL, schedule.times) && schedule.times;
    case Field::Chance:
        return read_chance(value);
    case Field::Seed:
        return read_wanted(value, ~0ULL, schedule.seed);
    case Field::After:
        return read_time(value, RXE_MAX_RULE_SECONDS * kSecond, schedule.after);
    default:
        return read_duration(value, RXE_MAX_RULE_SECONDS, schedule.window);
    }
}

bool Parser::read_peers(Text list)
{
    do {
        const Text address = take_until(list, ',');
        u8 gid[sizeof(Gid)];
        if (match_.peer_count == RXE_MAX_RULE_PEERS ||
            !rxe_host_read_address(address.data(), u32(address.size()), gid))
            return false;
        match_.peers[match_.peer_count++] = Gid::from_bytes(gid);
    } while (!list.empty());
    return true;
}

// A packet's may also be the number in its BTH.
bool Parser::read_opcode(Text value)
{
    u32 operation = 0;
    if (!read_name(kOperationNames, without_prefix(value, "rdma_"), operation))
        return effect_.subject == kPacket && read_wanted(value, 0xff, match_.code);
    match_.operations = operation & operations_of(effect_.subject);
    return match_.operations;
}

bool Parser::read_mad(Field field, Text value)
{
    MadMatch &wanted = match_.mad;
    wanted.is_set = true;
    if (field == Field::Method)
        return read_name_or_number(kMadMethods, value, 0xff, wanted.method);
    if (field == Field::Mad) {
        wanted.any_smp = spells(value, "smp");
        return wanted.any_smp || spells(value, "any") ||
               read_name_or_number(kMadClasses, value, 0xff, wanted.management_class);
    }

    Span<const Name> names;
    if (wanted.any_smp)
        names = kSmpAttributes;
    else if (wanted.management_class.value == mad::kAdministration)
        names = kSaAttributes;
    else if (wanted.management_class.value == mad::kCommunication)
        names = kCmAttributes;
    return read_name_or_number(names, value, 0xffff, wanted.attribute);
}

// The kernel keeps only the start of a long name.
bool Parser::read_process(Text name)
{
    const Text kept = name.first(sizeof(match_.process) - 1);
    __builtin_memcpy(match_.process, kept.data(), kept.size());
    Text rest = name;
    return !name.empty() && take_until(rest, '/').size() == name.size();
}

bool Parser::read_action(Action action, Text value)
{
    effect_.action = action;
    if (action == kDelay || action == kLate)
        return read_duration(value, RXE_MAX_DELAY_SECONDS, effect_.duration);
    if (action == kStatus)
        return read_name(kStatuses, without_prefix(value, "ibv_wc_"), effect_.code);
    if (action != kErrno || read_name(kErrnos, value, effect_.code))
        return true;
    Wanted<u32> number;
    read_wanted(value, kLastErrno, number);
    effect_.code = number.value;
    return number.is_set && number.value;
}

// Without the sign, 0.5 might mean a half.
bool Parser::read_chance(Text value)
{
    const size_t length = value.size();
    const Text number = take_until(value, '%');
    u64 parts = 0;
    if (number.size() + 1 != length ||
        !read_quantity(number, Schedule::kCertain / 100, Schedule::kCertain, parts))
        return false;
    rule_.schedule.chance = {true, u32(parts)};
    return parts;
}

Refusal Parser::check_whole() const
{
    if (effect_.action == kStatus && !(statuses_for(effect_.subject, match_.operations, true) &
                                       status_bit(rxe_wc_status(effect_.code))))
        return {word(Field::Action), "cannot happen to such a request"};
    if (effect_.action == kRnr && !(match_.operations & (kOpSend | kOpWrite)))
        return {word(Field::Action), "cannot happen to a request that needs no receive"};
    if (has(Field::Seed) && !has(Field::Chance))
        return {word(Field::Seed), "needs chance="};
    if (has(Field::For) && effect_.action == kUp)
        return {word(Field::For), "does not go with up"};
    if (rule_.is_timed() && (effect_.subject & (kDevice | kPort))) {
        const Field of_a_qp[] = {Field::Qp, Field::Process, Field::Pid, Field::Times};
        for (const Field field : of_a_qp)
            if (has(field))
                return {word(field), "needs nth= or chance=, which count requests"};
    }
    return {};
}

void Parser::apply_defaults()
{
    Schedule &schedule = rule_.schedule;
    if (effect_.action == kDown)
        effect_.duration = kxx::exchange(schedule.window, 0);
    if (has(Field::Nth) && !has(Field::Times) && !has(Field::Chance) && !schedule.window)
        schedule.times = 1;
}

} // namespace

Refusal parse(Text line, Rule &rule)
{
    if (line.size() > RXE_MAX_RULE_BYTES)
        return {take_word(line), "begins a rule of more than 255 bytes"};
    for (const char &letter : line)
        if (u8(letter) < ' ' && letter != '\t')
            return {{&letter, 1}, "is a control character"};
    __builtin_memcpy(rule.text, line.data(), line.size());
    return Parser(rule).run(line);
}

} // namespace rxe::faults
