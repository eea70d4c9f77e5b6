#include "sim/fleet/fleet.h"

static void enlist(Member *member)
{
    MemberList *serving = &member->fleet->members.serving;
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
    MemberList *serving = &member->fleet->members.serving;
    Member *moving = serving->items[--serving->count];
    for (size_t place = serving->count; moving != member; place--) {
        Member *next = serving->items[place - 1];
        serving->items[place - 1] = moving;
        moving = next;
    }
    watermarks_forget(member->fleet, member);
    routing_leave(member);
}

static void set_state(Member *member, MemberState state)
{
    Fleet *fleet = member->fleet;
    Members *members = &fleet->members;
    if (member->state == MEMBER_SERVING) {
        delist(member);
    }
    member->paid_before_ns = member_paid_ns(member);
    member->paid_since_ns = fleet_now(fleet);
    members->starting += (state == MEMBER_STARTING) - (member->state == MEMBER_STARTING);
    members->present += (state != MEMBER_ABSENT) - (member->state != MEMBER_ABSENT);
    fleet->result.peak_replicas = MAX(fleet->result.peak_replicas, members->present);
    member->state = state;
    events_cancel(&fleet->world.events, &member->change);
    if (state == MEMBER_SERVING) {
        enlist(member);
    }
}

static void leave(Member *member)
{
    Replica *replica = member->replica;
    set_state(member, MEMBER_ABSENT);
    replica_close_tally(replica);
    const Tally closed = replica->tally;
    for (Job *job = replica_any_job(replica); job != NULL; job = replica_any_job(replica)) {
        attempt_displace(request_of(job));
    }
    member->replica = replica_renew(replica, &closed);
}

static void change_fires(Event *event)
{
    Member *member = OWNER_OF(event, Member, change);
    if (member->state == MEMBER_STARTING) {
        set_state(member, MEMBER_SERVING);
    } else {
        leave(member);
    }
}

/* Under the lowest free number, or NULL. */
static Member *absent_member(Fleet *fleet)
{
    MemberList *all = &fleet->members.all;
    for (size_t i = 0; (size_t)fleet->members.present < all->count; i++) {
        if (all->items[i]->state == MEMBER_ABSENT) {
            return all->items[i];
        }
    }
    if (all->count == KVSIM_MAX_REPLICAS) {
        return NULL;
    }
    Member *member = ARENA_NEW(fleet->world.arena, Member);
    member->fleet = fleet;
    member->number = (int32_t)all->count;
    member->routing = &fleet->routing;
    member->group_number = member->number;
    member->replica = replica_create(&fleet->world, member->number);
    member->change.fire = change_fires;
    VECTOR_PUSH(fleet->world.arena, all, member);
    return member;
}

bool members_add(Fleet *fleet, int64_t startup_ns)
{
    Member *member = absent_member(fleet);
    if (member == NULL) {
        return false;
    }
    fleet->result.started++;
    set_state(member, startup_ns > 0 ? MEMBER_STARTING : MEMBER_SERVING);
    if (startup_ns > 0) {
        fleet_schedule(fleet, &member->change, fleet_now(fleet) + startup_ns,
                       CONTROL_MEMBER + member->number);
    }
    return true;
}

void members_init(Fleet *fleet)
{
    for (int32_t i = 0; i < fleet->config->replicas; i++) {
        members_add(fleet, 0);
    }
    script_init(fleet);
}

void members_remove_one(Fleet *fleet)
{
    const Members *members = &fleet->members;
    if (members->starting == 0) {
        member_drain(members->serving.items[members->serving.count - 1]);
        return;
    }
    size_t number = members->all.count - 1;
    while (members->all.items[number]->state != MEMBER_STARTING) {
        number--;
    }
    member_drain(members->all.items[number]);
}

void members_restart_tally(Fleet *fleet)
{
    fleet->result.peak_replicas = fleet->members.present;
    for (size_t i = 0; i < fleet->members.all.count; i++) {
        Member *member = fleet->members.all.items[i];
        replica_restart_tally(member->replica);
        member->paid_before_ns = 0;
        member->paid_since_ns = fleet_now(fleet);
    }
}

void member_drain(Member *member)
{
    member->fleet->result.drained++;
    set_state(member, MEMBER_DRAINING);
    member_leave_if_drained(member);
}

void member_fail(Member *member)
{
    member->fleet->result.failed++;
    leave(member);
}

/* Through an event, since the last request may end in the middle of the replica's step. */
void member_leave_if_drained(Member *member)
{
    if (member->in_flight == 0) {
        fleet_schedule(member->fleet, &member->change, fleet_now(member->fleet),
                       CONTROL_MEMBER + member->number);
    }
}

int64_t member_paid_ns(const Member *member)
{
    const int64_t lately_ns = fleet_now(member->fleet) - member->paid_since_ns;
    return member->paid_before_ns + (member->state != MEMBER_ABSENT ? lately_ns : 0);
}

double member_kv_usage(const Member *member)
{
    replica_catch_up(member->replica);
    const Pool *pool = &member->replica->policy.pool;
    return (double)(pool->total_blocks - pool->free_blocks) / (double)pool->total_blocks;
}

bool member_audit(const Member *member, KvsimError *error)
{
    if (member->in_flight != member->replica->running.count + member->replica->waiting) {
        return FAIL(error, "the fleet's count of its requests is wrong");
    }
    const bool may_have_work = member->state == MEMBER_SERVING || member->state == MEMBER_DRAINING;
    return member->in_flight == 0 || may_have_work ||
           FAIL(error, "it has requests that it cannot have");
}
