#include "sim/engine/lockstep.h"
#include "sim/fleet/fleet.h"

static Member *end_of_ranks(const Member *member)
{
    return member->ranks + member->group->engines->ranks;
}

static void enlist(Member *member)
{
    MemberList *serving = &member->group->serving;
    VECTOR_PUSH(member->fleet->world.arena, serving, member);
    size_t place = serving->count - 1;
    for (; place > 0 && serving->items[place - 1]->number > member->number; place--) {
        serving->items[place] = serving->items[place - 1];
    }
    serving->items[place] = member;
    routing_join(member);
}

static void delist(Member *member)
{
    MemberList *serving = &member->group->serving;
    Member *moving = serving->items[--serving->count];
    for (size_t place = serving->count; moving != member; place--) {
        Member *next = serving->items[place - 1];
        serving->items[place - 1] = moving;
        moving = next;
    }
    watermarks_forget(member->fleet, member);
    routing_leave(member);
}

static void set_rank_state(Member *member, MemberState state)
{
    if (member->state == MEMBER_SERVING) {
        delist(member);
    }
    member->paid_before_ns = member_paid_ns(member);
    member->paid_since_ns = fleet_now(member->fleet);
    member->state = state;
    if (state == MEMBER_SERVING) {
        enlist(member);
    }
}

static void note_peaks(Fleet *fleet)
{
    int32_t present = 0;
    FOR_EACH_GROUP (group, fleet) {
        group->peak = MAX(group->peak, group->present);
        present += group->present;
    }
    fleet->result.peak_replicas = MAX(fleet->result.peak_replicas, present);
}

static void set_state(Member *first, MemberState state)
{
    MemberGroup *group = first->group;
    group->starting += (state == MEMBER_STARTING) - (first->state == MEMBER_STARTING);
    group->present += (state != MEMBER_ABSENT) - (first->state != MEMBER_ABSENT);
    note_peaks(first->fleet);
    events_cancel(&first->fleet->world.events, &first->change);
    for (Member *rank = first; rank < end_of_ranks(first); rank++) {
        set_rank_state(rank, state);
    }
}

static void join_ranks(Member *first)
{
    const EngineGroup *engines = first->group->engines;
    if (!engines->in_lockstep) {
        return;
    }
    Replica **replicas = ARENA_ARRAY(first->fleet->world.arena, Replica *, engines->ranks);
    for (int32_t i = 0; i < engines->ranks; i++) {
        replicas[i] = first[i].replica;
    }
    lockstep_join(replicas);
    arena_free(replicas);
}

static void displace_requests(Member *member)
{
    handoffs_displace_awaited(member);
    Replica *replica = member->replica;
    for (Job *job = replica_any_job(replica); job != NULL; job = replica_any_job(replica)) {
        if (job->stage == STAGE_PREFILL) {
            handoff_displace_prefill(job);
        } else {
            attempt_displace(request_of(job));
        }
    }
}

static void leave(Member *first)
{
    const int32_t ranks = first->group->engines->ranks;
    ReplicaTally *closed = ARENA_ARRAY(first->fleet->world.arena, ReplicaTally, ranks);
    set_state(first, MEMBER_ABSENT);
    for (int32_t i = 0; i < ranks; i++) {
        replica_close_tally(first[i].replica);
        closed[i] = first[i].replica->tally;
    }
    for (int32_t i = 0; i < ranks; i++) {
        displace_requests(&first[i]);
    }
    if (first->replica->lockstep != NULL) {
        lockstep_stop(first->replica->lockstep);
    }
    for (int32_t i = 0; i < ranks; i++) {
        first[i].replica = replica_renew(first[i].replica, &closed[i]);
    }
    join_ranks(first);
    arena_free(closed);
}

static void change_fires(Event *event)
{
    Member *first = OWNER_OF(event, Member, change);
    if (first->state == MEMBER_STARTING) {
        set_state(first, MEMBER_SERVING);
    } else {
        leave(first);
    }
}

/* The first rank of the absent replica with the lowest number, or of a new one; or NULL. */
static Member *absent_replica(MemberGroup *group)
{
    Fleet *fleet = group->fleet;
    Arena *arena = fleet->world.arena;
    const size_t ranks = (size_t)group->engines->ranks;
    for (size_t i = 0; (size_t)group->present * ranks < group->all.count; i += ranks) {
        if (group->all.items[i]->state == MEMBER_ABSENT) {
            return group->all.items[i];
        }
    }
    if (fleet->members.count + ranks > KVSIM_MAX_REPLICAS) {
        return NULL;
    }
    Member *first = ARENA_ARRAY(arena, Member, ranks);
    for (Member *member = first; member < first + ranks; member++) {
        *member = (Member){.fleet = fleet,
                           .group = group,
                           .number = (int32_t)fleet->members.count,
                           .routing = &group->routing,
                           .group_number = (int32_t)group->all.count,
                           .ranks = first,
                           .change = {.fire = change_fires}};
        member->replica = replica_create(&fleet->world, group->engines, member->number);
        VECTOR_PUSH(arena, &fleet->members, member);
        VECTOR_PUSH(arena, &group->all, member);
    }
    join_ranks(first);
    return first;
}

bool members_add(MemberGroup *group, int64_t startup_ns)
{
    Fleet *fleet = group->fleet;
    Member *first = absent_replica(group);
    if (first == NULL) {
        return false;
    }
    fleet->result.started++;
    set_state(first, startup_ns > 0 ? MEMBER_STARTING : MEMBER_SERVING);
    if (startup_ns > 0) {
        fleet_schedule(fleet, &first->change, fleet_now(fleet) + startup_ns,
                       CONTROL_MEMBER + first->number);
    }
    return true;
}

void members_init(MemberGroup *group)
{
    for (int32_t i = 0; i < group->config->replicas; i++) {
        members_add(group, 0);
    }
    script_init(group);
}

void members_remove_one(MemberGroup *group)
{
    if (group->starting == 0) {
        member_drain(group->serving.items[group->serving.count - 1]);
        return;
    }
    size_t number = group->all.count - 1;
    while (group->all.items[number]->state != MEMBER_STARTING) {
        number--;
    }
    member_drain(group->all.items[number]);
}

void members_restart_tally(Fleet *fleet)
{
    fleet->result.peak_replicas = 0;
    FOR_EACH_GROUP (group, fleet) {
        group->peak = 0;
    }
    note_peaks(fleet);
    for (size_t i = 0; i < fleet->members.count; i++) {
        Member *member = fleet->members.items[i];
        replica_restart_tally(member->replica);
        member->paid_before_ns = 0;
        member->paid_since_ns = fleet_now(fleet);
        member->link_busy_ns = MAX(member->link_free_ns - fleet_now(fleet), 0);
    }
}

void member_drain(Member *member)
{
    member->fleet->result.drained++;
    set_state(member->ranks, MEMBER_DRAINING);
    member_leave_if_drained(member);
}

void member_fail(Member *member)
{
    member->fleet->result.failed++;
    leave(member->ranks);
}

/* Through an event, since the last request may end in the middle of the replica's step. */
void member_leave_if_drained(Member *member)
{
    Member *first = member->ranks;
    for (const Member *rank = first; rank < end_of_ranks(first); rank++) {
        if (rank->in_flight > 0) {
            return;
        }
    }
    fleet_schedule(first->fleet, &first->change, fleet_now(first->fleet),
                   CONTROL_MEMBER + first->number);
}

int64_t member_paid_ns(const Member *member)
{
    const int64_t lately_ns = fleet_now(member->fleet) - member->paid_since_ns;
    return member->paid_before_ns + (member->state != MEMBER_ABSENT ? lately_ns : 0);
}

double member_kv_usage(const Member *member)
{
    replica_catch_up(member->replica);
    return pool_usage(&member->replica->kv.pool);
}

bool member_audit(const Member *member, KvsimError *error)
{
    const Replica *replica = member->replica;
    if (member->in_flight != replica->running.count + replica->waiting + replica->exported.count +
                                 member->awaited.count) {
        return FAIL(error, "the fleet's count of its requests is wrong");
    }
    const bool may_have_work = member->state == MEMBER_SERVING || member->state == MEMBER_DRAINING;
    return member->in_flight == 0 || may_have_work ||
           FAIL(error, "it has requests that it cannot have");
}
