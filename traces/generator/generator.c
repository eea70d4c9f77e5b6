/* The requests of a workload. Every request belongs to a conversation, if only of one turn.
 *
 * The arrivals count turns, so their rate holds however long conversations are. An arrival goes to
 * the tenant's conversation that has been due longest, or else starts a new one. Where turns wait
 * for their replies, a conversation comes out whole at one arrival, and the tenant then passes over
 * as many arrivals, on average, as it had further turns. */
#include <gsl/gsl_randist.h>

#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "sim/base/map.h"
#include "sim/base/slab.h"
#include "traces/generator/workload.h"
#include "traces/source.h"
#include "traces/trace.h"

typedef struct {
    HeapLink link; /* in its tenant's `thinking` */
    uint64_t session, adapter;
    KvsimSegment system_prompt; /* ends at 0 if there is none */
    LengthPair next;
    int32_t turns_left;
    int64_t think_ns, due_ns; /* before its next turn, and that turn's estimated time */
} OpenConversation;

typedef struct {
    const Tenant *tenant;
    gsl_rng *random;
    Heap thinking; /* conversations, by when they are due */
    bool evenly;   /* its arrivals are not random */
    int64_t conversations, turns, arrivals_to_pass;
} TenantState;

typedef struct {
    HeapLink link; /* in `flows` */
    const ArrivalStream *flow;
    ArrivalClock *clock;
    gsl_rng *random;
} FlowState;

typedef struct {
    Arena *arena;
    const Workload *workload;
    TenantState *tenants;
    FlowState *flow_states;
    Heap flows; /* by next arrival */
    bool started;
    Slab spare;
    Map system_tokens; /* by prompt id: drawn when it is first used */
    int64_t sent;
    uint64_t sessions;
    KvsimSegment segments[2];

    /* The conversation whose turns are coming out as followers, and whose it is. */
    OpenConversation chain;
    TenantState *chain_tenant;
    int64_t client, client_requests_left;
} Generator;

/* ---- Conversations ---- */

static uint64_t draw_choice(const Choices *choices, gsl_rng *random)
{
    return choices->first_id + weights_draw(&choices->popularity, random);
}

/* The tokens that a turn adds, and its output. */
static LengthPair draw_lengths(const TenantState *state)
{
    const Tenant *tenant = state->tenant;
    if (tenant->lengths != NULL) {
        return tenant->lengths[weights_draw(&tenant->length_weights, state->random)];
    }
    const int32_t prompt_tokens = distribution_draw_whole(&tenant->prompt_tokens, state->random);
    return (LengthPair){prompt_tokens,
                        distribution_draw_whole(&tenant->output_tokens, state->random)};
}

static OpenConversation start_conversation(Generator *generator, TenantState *state)
{
    const Tenant *tenant = state->tenant;
    OpenConversation conversation = {.adapter = draw_choice(&tenant->adapters, state->random),
                                     .turns_left = 1};
    if (tenant->system_prompts.popularity.count > 0) {
        const uint64_t id = draw_choice(&tenant->system_prompts, state->random);
        int64_t *tokens = &map_put(generator->arena, &generator->system_tokens, id)->number;
        if (*tokens == 0) {
            *tokens = distribution_draw_whole(&tenant->system_tokens, state->random);
        }
        conversation.system_prompt = (KvsimSegment){id, (int32_t)*tokens};
    }
    conversation.next = draw_lengths(state);
    conversation.next.prompt_tokens = MIN(
        conversation.system_prompt.end_token + conversation.next.prompt_tokens, KVSIM_MAX_TOKENS);
    if (tenant->converses) {
        conversation.session = ++generator->sessions;
        conversation.turns_left =
            distribution_draw_whole(&tenant->conversations.turns, state->random);
    }
    state->conversations++;
    return conversation;
}

/* Draws what comes after the turn, and ends the conversation if that is too long. */
static void plan_next_turn(TenantState *state, OpenConversation *conversation,
                           const KvsimRequest *turn)
{
    const Conversations *rules = &state->tenant->conversations;
    LengthPair *next = &conversation->next;
    *next = draw_lengths(state);
    if (rules->followup_tokens.max > 0) {
        next->prompt_tokens = distribution_draw_whole(&rules->followup_tokens, state->random);
    }
    next->prompt_tokens += turn->prompt_tokens + turn->output_tokens;
    conversation->think_ns = s_to_ns(distribution_draw(&rules->think_s, state->random));
    conversation->due_ns = time_after(conversation->due_ns, conversation->think_ns);
    if (next->prompt_tokens > rules->max_context_tokens) {
        conversation->turns_left = 0;
    }
}

static void take_turn(Generator *generator, TenantState *state, OpenConversation *conversation,
                      int64_t arrival_ns, KvsimRequest *request)
{
    const Tenant *tenant = state->tenant;
    const int32_t wanted = conversation->next.output_tokens;
    const int32_t cap = (int32_t)tenant->max_tokens;
    *request = (KvsimRequest){.id = generator->sent++,
                              .arrival_ns = arrival_ns,
                              .prompt_tokens = conversation->next.prompt_tokens,
                              .output_tokens = cap > 0 ? MIN(wanted, cap) : wanted,
                              .max_tokens = cap,
                              .priority = (int32_t)tenant->priority,
                              .replica = -1,
                              .segments = generator->segments,
                              .session = conversation->session,
                              .adapter = conversation->adapter};
    if (conversation->system_prompt.end_token > 0) {
        generator->segments[request->segment_count++] = conversation->system_prompt;
    }
    if (conversation->session != 0) {
        generator->segments[request->segment_count++] =
            (KvsimSegment){trace_session_segment_id(conversation->session),
                           request->prompt_tokens + request->output_tokens};
    }
    state->turns++;
    conversation->due_ns = estimated_end_ns(request);
    if (--conversation->turns_left > 0) {
        plan_next_turn(state, conversation, request);
    }
}

/* ---- Turns that wait for their replies ---- */

static void start_chain(Generator *generator, TenantState *state, int64_t arrival_ns,
                        KvsimRequest *request)
{
    generator->chain = start_conversation(generator, state);
    generator->chain_tenant = state;
    take_turn(generator, state, &generator->chain, arrival_ns, request);
}

static void continue_chain(Generator *generator, KvsimRequest *request)
{
    OpenConversation *chain = &generator->chain;
    const int64_t think_ns = chain->think_ns;
    take_turn(generator, generator->chain_tenant, chain, chain->due_ns, request);
    request->follows = true;
    request->think_ns = think_ns;
}

/* Random arrivals are thinned at random, which leaves Poisson ones Poisson. */
static void end_chain(Generator *generator)
{
    TenantState *state = generator->chain_tenant;
    const double start_chance = (double)state->conversations / (double)state->turns;
    if (state->evenly) {
        state->arrivals_to_pass = state->turns - 1;
        state->turns = 0;
    } else {
        state->arrivals_to_pass = (int64_t)gsl_ran_geometric(state->random, start_chance) - 1;
    }
    generator->chain_tenant = NULL;
}

/* ---- Open arrivals ---- */

static void serve_arrival(Generator *generator, TenantState *state, int64_t arrival_ns,
                          KvsimRequest *request)
{
    const HeapEntry *due = heap_top(&state->thinking);
    OpenConversation conversation;
    if (due != NULL && due->key.major <= arrival_ns) {
        OpenConversation *kept = OWNER_OF(due->link, OpenConversation, link);
        heap_remove(&state->thinking, &kept->link);
        conversation = *kept;
        slab_give(&generator->spare, kept);
    } else {
        conversation = start_conversation(generator, state);
    }
    take_turn(generator, state, &conversation, arrival_ns, request);
    if (conversation.turns_left > 0) {
        OpenConversation *kept = slab_take(&generator->spare);
        *kept = conversation;
        heap_set(generator->arena, &state->thinking, &kept->link,
                 (HeapKey){kept->due_ns, request->id});
    }
}

static TenantState *draw_tenant(const Generator *generator, const FlowState *state)
{
    const ArrivalStream *flow = state->flow;
    return &generator->tenants[flow->tenants[weights_draw(&flow->shares, state->random)]];
}

static bool advance_flow(Generator *generator, FlowState *state, KvsimError *error)
{
    int64_t arrival_ns = 0;
    const KvsimNext next = arrival_clock_next(state->clock, &arrival_ns, error);
    if (next == KVSIM_NEXT_REQUEST) {
        heap_set(generator->arena, &generator->flows, &state->link,
                 (HeapKey){arrival_ns, state - generator->flow_states});
    } else {
        heap_remove(&generator->flows, &state->link);
    }
    return next != KVSIM_NEXT_ERROR;
}

static KvsimNext next_arrival(Generator *generator, KvsimRequest *request, KvsimError *error)
{
    while (generator->flows.count > 0) {
        const HeapEntry first = *heap_top(&generator->flows);
        FlowState *flow = OWNER_OF(first.link, FlowState, link);
        TenantState *state = draw_tenant(generator, flow);
        if (!advance_flow(generator, flow, error)) {
            return KVSIM_NEXT_ERROR;
        }
        if (!state->tenant->conversations.wait_for_reply) {
            serve_arrival(generator, state, first.key.major, request);
            return KVSIM_NEXT_REQUEST;
        }
        if (state->arrivals_to_pass-- == 0) {
            start_chain(generator, state, first.key.major, request);
            return KVSIM_NEXT_REQUEST;
        }
    }
    return KVSIM_NEXT_END;
}

static KvsimNext next_open(void *context, KvsimRequest *request, KvsimError *error)
{
    Generator *generator = context;
    const Workload *workload = generator->workload;
    for (size_t i = 0; !generator->started && i < workload->flow_count; i++) {
        if (!advance_flow(generator, &generator->flow_states[i], error)) {
            return KVSIM_NEXT_ERROR;
        }
    }
    generator->started = true;
    if (workload->count > 0 && generator->sent == workload->count) {
        return KVSIM_NEXT_END;
    }
    if (generator->chain_tenant != NULL) {
        if (generator->chain.turns_left > 0 &&
            ns_to_s(generator->chain.due_ns) < workload->duration_s) {
            continue_chain(generator, request);
            return KVSIM_NEXT_REQUEST;
        }
        end_chain(generator);
    }
    return next_arrival(generator, request, error);
}

/* ---- A closed loop: each client's requests are one chain of followers ---- */

static KvsimNext next_closed(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    Generator *generator = context;
    const int64_t count = generator->workload->count;
    const FlowState *flow = generator->flow_states;
    const Arrivals *loop = &flow->flow->arrivals;
    if (generator->sent == count) {
        return KVSIM_NEXT_END;
    }
    if (generator->client_requests_left == 0) {
        generator->client_requests_left = ceil_div(count - generator->client++, loop->clients);
        start_chain(generator, draw_tenant(generator, flow), 0, request);
    } else if (generator->chain.turns_left > 0) {
        continue_chain(generator, request);
    } else {
        const int64_t think_ns = s_to_ns(distribution_draw(&loop->think_s, flow->random));
        start_chain(generator, draw_tenant(generator, flow),
                    time_after(generator->chain.due_ns, think_ns), request);
        request->follows = true;
        request->think_ns = think_ns;
    }
    generator->client_requests_left--;
    return KVSIM_NEXT_REQUEST;
}

KvsimSource workload_source(Arena *arena, const Workload *workload, uint64_t seed)
{
    Generator *generator = ARENA_NEW(arena, Generator);
    *generator = (Generator){.arena = arena,
                             .workload = workload,
                             .tenants = ARENA_ARRAY(arena, TenantState, workload->tenant_count),
                             .flow_states = ARENA_ARRAY(arena, FlowState, workload->flow_count),
                             .spare = slab_of(arena, sizeof(OpenConversation))};
    for (size_t i = 0; i < workload->flow_count; i++) {
        const ArrivalStream *flow = &workload->flows[i];
        generator->flow_states[i] =
            (FlowState){.flow = flow,
                        .clock = arrival_clock_create(arena, &flow->arrivals, workload->duration_s,
                                                      random_stream(arena, seed, "arrivals", i)),
                        .random = random_stream(arena, seed, "shares", i)};
        for (size_t place = 0; place < flow->shares.count; place++) {
            const size_t index = flow->tenants[place];
            generator->tenants[index] =
                (TenantState){.tenant = &workload->tenants[index],
                              .random = random_stream(arena, seed, "tenant", index),
                              .evenly = flow->arrivals.process == ARRIVALS_EVEN};
        }
    }
    const KvsimSource source = {.context = generator,
                                .next = workload_clients(workload) > 0 ? next_closed : next_open};
    return workload->reuse.hit_rate > 0 ? with_reuse(arena, source, &workload->reuse, seed)
                                        : source;
}
