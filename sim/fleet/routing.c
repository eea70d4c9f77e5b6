#include "sim/base/random.h"
#include "sim/fleet/check.h"
#include "sim/fleet/fleet.h"
#include "sim/routers/prompt_index.h"

static int32_t ranks_of(const KvsimConfig *config)
{
    return MAX(config->data_parallel_size, 1);
}

static int32_t max_members_of(const KvsimConfig *config)
{
    const int64_t members = (int64_t)config->fleet.replicas * ranks_of(config);
    return fleet_may_grow(&config->fleet) ? INT32_MAX : (int32_t)MIN(members, INT32_MAX);
}

bool routing_parse(Arena *arena, const KvsimConfig *config, RouterSpec *spec, KvsimError *error)
{
    const char *text = config->fleet.router != NULL ? config->fleet.router : router_default(config);
    RouterRegistry registry;
    return routers_load(arena, config->router_plugins, config->router_plugin_count, &registry,
                        error) &&
           router_parse(arena, &registry, text, max_members_of(config), spec, error);
}

bool routing_init(Routing *routing, Fleet *fleet, const EngineGroup *engines, KvsimError *error)
{
    World *world = &fleet->world;
    const KvsimConfig *config = &engines->config;
    const KvsimRole role = engines->role;
    RouterSpec spec;
    if (!routing_parse(world->arena, config, &spec, error)) {
        return false;
    }
    const KvsimRouter *router = spec.router;
    const int64_t lag_ns = config->fleet.router_lag_ns;
    *routing = (Routing){
        .host = {.parameters = spec.values,
                 .seed = world->config.seed,
                 .role = role,
                 .ranks = ranks_of(config),
                 .block_size = config->engine.block_size,
                 .kv_blocks = config->engine.kv_blocks,
                 .tier_count = engines->level_count,
                 .max_members = max_members_of(config)},
        .router = router,
        .fleet = fleet,
        .random = random_stream(world->arena, world->config.seed, "router", role),
        .tracks_requests = !router->ignores_replicas || router->notify != NULL,
    };
    routing->caches_lag = !router->ignores_replicas && lag_ns > 0;
    world->router_lags |= routing->caches_lag;
    for (int32_t level = 0; level < routing->host.tier_count; level++) {
        routing->host.tier_blocks[level] = engines->levels[level].blocks;
    }
    router_host_init(&routing->host);
    routing->state = router->create != NULL ? router->create(&routing->host) : &routing->host;
    const int64_t poll_ns = routing->host.poll_ns;
    if (poll_ns < 0 || poll_ns > KVSIM_MAX_TIME_NS) {
        return FAIL(error, "the router \"%s\" has a poll_ns out of range", router->name);
    }
    routing->lag_ns = router->ignores_replicas ? 0 : lag_ns > 0 ? lag_ns : poll_ns;
    return !world->failed;
}

static KvsimRouterRequest view_of(const Routing *routing, const Request *request)
{
    const KvsimJob *job = &request->job.view;
    return (KvsimRouterRequest){
        .id = job->id,
        .arrival_ns = job->arrival_ns,
        .session = job->session,
        .adapter = job->adapter,
        .priority = job->priority,
        .prompt_tokens = job->prompt_tokens,
        .max_tokens = job->max_tokens,
        .generated_tokens = job->generated_tokens,
        .recorded_member = request->recorded_replica,
        .prompt = {request->job.path, job->prompt_tokens / routing->host.block_size},
    };
}

static void notify(Routing *routing, KvsimRouterEvent event, const Request *request, int32_t member)
{
    if (routing->router->notify == NULL) {
        return;
    }
    if (request == NULL) {
        routing->router->notify(routing->state, event, NULL, member);
        return;
    }
    const KvsimRouterRequest view = view_of(routing, request);
    routing->router->notify(routing->state, event, &view, member);
}

/* ---- Members ---- */

static void *grown(const Routing *routing, void *items, int32_t capacity, size_t item_bytes)
{
    void *larger = arena_alloc(routing->fleet->world.arena, (size_t)capacity, item_bytes);
    if (items != NULL) {
        memcpy(larger, items, (size_t)routing->capacity * item_bytes);
        arena_free(items);
    }
    return larger;
}

static void make_room(Routing *routing, int32_t capacity)
{
    KvsimRouterHost *host = &routing->host;
    routing->members = grown(routing, routing->members, capacity, sizeof(Member *));
    routing->replicas = grown(routing, routing->replicas, capacity, sizeof(Replica *));
    host->serving = routing->serving = grown(routing, routing->serving, capacity, sizeof(int32_t));
    host->member_notes =
        grown(routing, host->member_notes, capacity, routing->router->member_bytes);
    host->scores = grown(routing, host->scores, capacity, sizeof(double));
    routing->min_cached_blocks =
        grown(routing, routing->min_cached_blocks, capacity, sizeof(int32_t));
    routing->max_cached_blocks =
        grown(routing, routing->max_cached_blocks, capacity, sizeof(int32_t));
    for (int gauge = 0; gauge < KVSIM_GAUGE_COUNT; gauge++) {
        routing->live[gauge] = grown(routing, routing->live[gauge], capacity, sizeof(double));
        routing->polled[gauge] = grown(routing, routing->polled[gauge], capacity, sizeof(double));
    }
    routing->capacity = capacity;
}

void routing_join(Member *member)
{
    Routing *routing = member->routing;
    const int32_t number = member->group_number;
    if (number >= routing->capacity) {
        make_room(routing, 2 * number + 1);
    }
    routing->host.member_count = MAX(routing->host.member_count, number + 1);
    routing->members[number] = member;
    routing->replicas[number] = member->replica;
    routing_index_member(routing, number, true);
    int32_t place = routing->host.serving_count++;
    for (; place > 0 && routing->serving[place - 1] > number; place--) {
        routing->serving[place] = routing->serving[place - 1];
    }
    routing->serving[place] = number;
}

void routing_leave(Member *member)
{
    Routing *routing = member->routing;
    const int32_t number = member->group_number;
    routing_index_member(routing, number, false);
    routing->members[number] = NULL;
    int32_t place = --routing->host.serving_count;
    for (int32_t moving = routing->serving[place]; moving != number;) {
        const int32_t next = routing->serving[--place];
        routing->serving[place] = moving;
        moving = next;
    }
    for (int gauge = 0; gauge < KVSIM_GAUGE_COUNT; gauge++) {
        routing->polled[gauge][number] = 0;
    }
    for (size_t i = 0; i < routing->indexes.count; i++) {
        prompt_index_forget(routing->indexes.items[i], number);
    }
    notify(routing, KVSIM_ROUTER_MEMBER_LEFT, NULL, number);
}

/* ---- Requests ---- */

Member *routing_choose(Routing *routing, const Request *request)
{
    const KvsimRouterRequest view = view_of(routing, request);
    if (routing->router->follows_sessions && view.session == 0) {
        routing->fleet->result.sessionless += !request->job.warmup;
    }
    const int32_t number = routing->router->choose(routing->state, &view);
    if (routing->host.serves(&routing->host, number)) {
        if (routing->tracks_requests && routing->host.serving_count > HOLDERS_WORTH_ABOVE) {
            routing_prefetch(routing, request, number);
        }
        return routing->members[number];
    }
    KvsimError error;
    error_set(&error, KVSIM_BAD_INPUT, "the %s router chose member %d, which is not serving",
              routing->router->name, number);
    routing->host.fail(&routing->host, &error);
    return routing->members[routing->serving[0]];
}

int32_t routing_expected_hit_tokens(const Member *member, const Request *request)
{
    const Routing *routing = member->routing;
    if (routing->router->expected_hit_tokens == NULL) {
        return 0;
    }
    const KvsimRouterRequest view = view_of(routing, request);
    const int32_t tokens =
        routing->router->expected_hit_tokens(routing->state, &view, member->group_number);
    return MAX(MIN(tokens, view.prompt_tokens), 0);
}

static void add_load(const Member *member, int32_t requests, int32_t prompt_tokens,
                     int32_t prefill_tokens)
{
    double *const *live = member->routing->live;
    live[KVSIM_GAUGE_IN_FLIGHT][member->group_number] += requests;
    live[KVSIM_GAUGE_PROMPT_TOKENS][member->group_number] += prompt_tokens;
    live[KVSIM_GAUGE_PREFILL_TOKENS][member->group_number] += prefill_tokens;
}

void routing_sent(const Member *member, const Request *request, int32_t *prefill_tokens)
{
    if (member->routing->tracks_requests) {
        const int32_t prompt_tokens = request->job.view.prompt_tokens;
        *prefill_tokens = prompt_tokens - routing_expected_hit_tokens(member, request);
        add_load(member, 1, prompt_tokens, *prefill_tokens);
        notify(member->routing, KVSIM_ROUTER_SENT, request, member->group_number);
    }
}

void routing_first_token(const Member *member, const Request *request, int32_t *prefill_tokens)
{
    if (member->routing->tracks_requests) {
        add_load(member, 0, 0, -*prefill_tokens);
        *prefill_tokens = 0;
        notify(member->routing, KVSIM_ROUTER_FIRST_TOKEN, request, member->group_number);
    }
}

void routing_ended(const Member *member, const Request *request, int32_t prefill_tokens)
{
    if (member->routing->tracks_requests) {
        add_load(member, -1, -request->job.view.prompt_tokens, -prefill_tokens);
        notify(member->routing, KVSIM_ROUTER_ENDED, request, member->group_number);
    }
}

/* ---- Polling ---- */

/* Only an arrival reads a poll, and none comes before the next event. So of the polls up to that
 * event, only the last is taken. */
static void poll_fires(Event *event)
{
    Routing *routing = OWNER_OF(event, Routing, poll);
    Fleet *fleet = routing->fleet;
    for (int gauge = 0; gauge < KVSIM_GAUGE_COUNT; gauge++) {
        const double *live = routing_read_gauge(routing, gauge);
        for (int32_t i = 0; i < routing->host.serving_count; i++) {
            routing->polled[gauge][routing->serving[i]] = live[routing->serving[i]];
        }
    }
    routing->polled_ns = fleet_now(fleet);
    notify(routing, KVSIM_ROUTER_POLLED, NULL, -1);
    const int64_t useful_from_ns = periodic_horizon_ns(fleet) - routing->lag_ns + 1;
    fleet_schedule(fleet, event, periodic_turn_from(fleet, useful_from_ns, routing->lag_ns),
                   CONTROL_ROUTER_VIEW + routing->host.role);
}

static void start_polling(Routing *routing)
{
    if (routing->lag_ns > 0) {
        routing->poll.fire = poll_fires;
        fleet_schedule(routing->fleet, &routing->poll,
                       periodic_turn_from(routing->fleet, 0, routing->lag_ns),
                       CONTROL_ROUTER_VIEW + routing->host.role);
    }
}

static void start(Fleet *fleet)
{
    FOR_EACH_GROUP (group, fleet) {
        start_polling(&group->routing);
    }
}

static bool is_blind(const Fleet *fleet)
{
    return !fleet->groups[0].routing.tracks_requests;
}

const FleetFeature feature_routing = {.start = start, .allows_partitions = is_blind};
