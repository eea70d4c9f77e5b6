#include "sim/policies/instance.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/random.h"

/* A timer that is set again and again cannot stop the clock. */
#define SHORTEST_TIMER_NS INT64_C(1000)
#define MAX_RETENTION 1e9

static void *allocate(KvsimHost *host, size_t count, size_t item_bytes)
{
    return arena_alloc(policy_of(host)->arena, count, item_bytes);
}

static void release(KvsimHost *host, void *memory)
{
    (void)host;
    arena_free(memory);
}

static double random_share(KvsimHost *host)
{
    Policy *policy = policy_of(host);
    if (policy->random == NULL) {
        policy->random =
            random_stream(policy->arena, policy->setup.seed, "policy", policy->setup.index);
    }
    return gsl_rng_uniform(policy->random);
}

static double parameter(KvsimHost *host, const char *name)
{
    const ChosenComponent *chosen = ((ActiveComponent *)host)->chosen;
    const KvsimParameter *parameters = chosen->component->parameters;
    for (size_t i = 0; parameters != NULL && parameters[i].name != NULL; i++) {
        if (strcmp(parameters[i].name, name) == 0) {
            return chosen->values[i];
        }
    }
    return NAN;
}

static void *state_of(KvsimHost *host, const KvsimPart *used)
{
    const Policy *policy = policy_of(host);
    for (int32_t i = 0; i < policy->setup.spec->component_count; i++) {
        if (policy->setup.spec->components[i].component == used) {
            return policy->components[i].state;
        }
    }
    return NULL;
}

static void *notes(KvsimHost *host, const KvsimJob *job)
{
    return (char *)job + ((ActiveComponent *)host)->notes_offset;
}

static int64_t now_ns(KvsimHost *host)
{
    return *policy_of(host)->setup.now_ns;
}

static KvsimState cache_state(KvsimHost *host)
{
    const Policy *policy = policy_of(host);
    return (KvsimState){
        .now_ns = now_ns(host),
        .block_size = policy->setup.block_size,
        .total_blocks = policy->setup.pool->total_blocks,
        .free_blocks = policy->setup.pool->free_blocks,
    };
}

static void find_next_timer(Policy *policy)
{
    policy->next_timer_ns = KVSIM_NEVER;
    for (int32_t i = 0; i < policy->setup.spec->component_count; i++) {
        policy->next_timer_ns = MIN(policy->next_timer_ns, policy->components[i].timer_ns);
    }
}

static void wake_at(KvsimHost *host, int64_t time_ns)
{
    ((ActiveComponent *)host)->timer_ns = MAX(time_ns, now_ns(host) + SHORTEST_TIMER_NS);
    find_next_timer(policy_of(host));
}

static uint64_t block_name(KvsimHost *host, KvsimPrefix prefix, int32_t block)
{
    (void)host;
    return block >= 0 && block < prefix.blocks ? path_block_name(prefix.path, block) : 0;
}

static KvsimRun *lowest(KvsimHost *host, int32_t queue)
{
    return (KvsimRun *)copies_lowest(&policy_of(host)->setup.pool->copies, queue);
}

static void rerank(KvsimHost *host, KvsimRun *run)
{
    Copies *copies = &policy_of(host)->setup.pool->copies;
    if (run != NULL) {
        copies_rank(copies, (Copy *)run);
    } else {
        copies_rank_all(copies);
    }
}

static KvsimRun *split(KvsimHost *host, KvsimRun *run, int32_t block)
{
    Copy *copy = (Copy *)run;
    if (block <= run->first_block || block >= run->prefix.blocks) {
        return run;
    }
    copies_split(&policy_of(host)->setup.pool->copies, copy->node, block);
    return &copy->above->run;
}

static void set_retention(KvsimHost *host, const KvsimJob *job, double retention)
{
    (void)host;
    ((KvsimJob *)job)->retention = retention > 0 ? MIN(retention, MAX_RETENTION) : 0;
}

static int64_t cache_blocks_for(KvsimHost *host, int64_t tokens)
{
    return ceil_div(tokens, policy_of(host)->setup.block_size);
}

/* A bare cache has no running or waiting requests. */

static const KvsimJob *no_job(KvsimHost *host, const KvsimJob *job)
{
    (void)host, (void)job;
    return NULL;
}

static void no_queue(KvsimHost *host)
{
    (void)host;
}

static int32_t no_hit(KvsimHost *host, const KvsimJob *job)
{
    (void)host, (void)job;
    return 0;
}

static int32_t no_tier_hit(KvsimHost *host, const KvsimJob *job, int32_t tier)
{
    (void)host, (void)job, (void)tier;
    return 0;
}

static void no_want(KvsimHost *host, const KvsimJob *job)
{
    (void)host, (void)job;
}

static int64_t no_blocks(KvsimHost *host, const KvsimJob *job, int64_t blocks)
{
    (void)host, (void)job, (void)blocks;
    return 0;
}

static void no_score(KvsimHost *host, int64_t horizon_ns, double blocks)
{
    (void)host, (void)horizon_ns, (void)blocks;
}

static int32_t no_future(KvsimHost *host, const KvsimJob *job)
{
    (void)host, (void)job;
    return -1;
}

static const KvsimHost CACHE_HOST = {
    .allocate = allocate,
    .release = release,
    .random = random_share,
    .parameter = parameter,
    .state_of = state_of,
    .notes = notes,
    .now_ns = now_ns,
    .state = cache_state,
    .wake_at = wake_at,
    .block_name = block_name,
    .lowest = lowest,
    .rerank = rerank,
    .split = split,
    .running_before = no_job,
    .waiting_after = no_job,
    .reorder = no_queue,
    .hit_tokens = no_hit,
    .want = no_want,
    .reserve = no_blocks,
    .prefetch = no_blocks,
    .forecast = no_score,
    .true_output_tokens = no_future,
    .tier_hit_tokens = no_tier_hit,
    .want_in_tiers = no_want,
    .set_retention = set_retention,
    .blocks_for = cache_blocks_for,
};

void policy_init(Policy *policy, Arena *arena, const PolicySetup *setup)
{
    const PolicySpec *spec = setup->spec;
    *policy = (Policy){.setup = *setup, .arena = arena, .next_timer_ns = KVSIM_NEVER};
    policy->components = ARENA_ARRAY(arena, ActiveComponent, spec->component_count);
    size_t notes_offset = setup->notes_offset;
    for (int32_t i = 0; i < spec->component_count; i++) {
        policy->components[i] = (ActiveComponent){CACHE_HOST, policy,       &spec->components[i],
                                                  NULL,       notes_offset, KVSIM_NEVER};
        notes_offset += component_job_bytes(spec->components[i].component);
    }
    for (ActiveComponent *active = policy->components;
         active < policy->components + spec->component_count; active++) {
        const KvsimPart *component = active->chosen->component;
        if (setup->extend_host != NULL) {
            setup->extend_host(&active->host);
        }
        active->state =
            component->create != NULL ? component->create(&active->host) : &active->host;
        if (component->notify != NULL) {
            VECTOR_PUSH(arena, &policy->listeners, (Listener){component->notify, active->state});
        }
    }
    policy->setup.pool->copies.state = policy_decider(policy, KVSIM_EVICTION)->state;
}

static void tell(const ActiveComponent *active, KvsimEvent event, const KvsimJob *job)
{
    if (active->chosen->component->notify != NULL) {
        active->chosen->component->notify(active->state, event, job);
    }
}

/* Evictions that are owed are settled first, so that they do not profit from later news. */
void policy_tell_components(Policy *policy, KvsimEvent event, const KvsimJob *job)
{
    pool_settle(policy->setup.pool);
    for (size_t i = 0; i < policy->listeners.count; i++) {
        policy->listeners.items[i].notify(policy->listeners.items[i].state, event, job);
    }
}

void policy_fire_timers(Policy *policy)
{
    if (policy->next_timer_ns > *policy->setup.now_ns) {
        return;
    }
    pool_settle(policy->setup.pool);
    for (int32_t i = 0; i < policy->setup.spec->component_count; i++) {
        if (policy->components[i].timer_ns <= *policy->setup.now_ns) {
            policy->components[i].timer_ns = KVSIM_NEVER;
            tell(&policy->components[i], KVSIM_EVENT_TIMER, NULL);
        }
    }
    find_next_timer(policy);
}
