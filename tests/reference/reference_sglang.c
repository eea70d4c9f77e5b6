#include "tests/reference/reference_sglang.h"

#include "sim/base/numbers.h"
#include "sim/timing/step_model.h"
#include "tests/reference/reference_list.h"
#include "tests/reference/reference_radix.h"

enum {
    CLIP_TOKENS = 4096,     /* no output is charged more */
    RETRACTION_TOKENS = 20, /* that each request is sure of after a retraction */
    DECAY_STEPS = 600,
    MAX_EVENTS = 1000000
};

typedef struct {
    RadixPath path;
    KvsimOutcome *outcome;
    int32_t max_new_tokens; /* what the scheduler knows of its length */
    int32_t output_tokens;  /* what it will generate */
    int32_t computed;       /* tokens that have KV, or are in a batch that gives it */
    int32_t prefill_end;
    int32_t in_flight; /* output tokens of batches that have not ended */
    bool ended;
} SglangRequest;

typedef VECTOR(SglangRequest *) SglangRequests;

typedef struct {
    SglangRequest *request;
    int32_t end_token;
    int32_t retractions; /* of the request, when the batch was formed */
    bool prefills, emits;
} SglangEntry;

typedef struct {
    VECTOR(SglangEntry) entries;
    StepShape shape;
    Wide end_ps;
} SglangBatch;

typedef struct {
    Arena *arena;
    const KvsimConfig *config;
    SglangCorners *corners;
    RadixPool pool;
    SglangRequests waiting, running;
    SglangRequest *chunked; /* the one of `running` whose prompt is part done */
    bool is_full;
    double ratio_at_start; /* and when the engine is idle */
    double ratio_when_set;
    int64_t decodes_since;
    SglangBatch batches[2]; /* in flight, oldest first */
    int32_t batch_count;
    int64_t now_ns;
    Wide clock_ps;
} SglangServer;

static int32_t known_tokens(const SglangRequest *request)
{
    return request->outcome->prompt_tokens + request->outcome->output_tokens;
}

static int32_t tokens_allowed(const SglangRequest *request)
{
    return MIN(request->max_new_tokens - request->outcome->output_tokens, CLIP_TOKENS);
}

static int32_t paged(const SglangServer *server, int32_t tokens)
{
    return (int32_t)ceil_div(tokens, server->pool.page_tokens) * server->pool.page_tokens;
}

static double new_token_ratio(const SglangServer *server)
{
    const double min_ratio = 0.14 * server->ratio_at_start;
    const double decay = (server->ratio_at_start - min_ratio) / DECAY_STEPS;
    return MAX(server->ratio_when_set - decay * (double)server->decodes_since, min_ratio);
}

static void leave_batch(SglangServer *server, SglangRequest *request)
{
    server->is_full &= request->path.pages.count == 0;
    radix_release(&server->pool, &request->path);
    PLAIN_REMOVE(&server->running, request);
    server->chunked = server->chunked == request ? NULL : server->chunked;
    request->computed = 0;
}

static void end_request(SglangServer *server, SglangRequest *request, KvsimEnd end)
{
    leave_batch(server, request);
    PLAIN_REMOVE(&server->waiting, request);
    request->ended = true;
    request->outcome->end = end;
    request->outcome->finish_ns = server->now_ns;
}

static void add_tokens(SglangServer *server, SglangBatch *batch, SglangRequest *request,
                       int32_t tokens)
{
    const bool prefills = request->computed < request->prefill_end;
    radix_extend(&server->pool, &request->path, request->computed + tokens);
    batch->shape.sequences++;
    for (int32_t i = 0; i < tokens; i++) {
        request->computed++;
        batch->shape.tokens++;
        batch->shape.prefill_tokens += prefills;
        batch->shape.attention_pairs += prefills ? request->computed : 0;
        batch->shape.context_tokens += prefills ? 0 : request->computed;
    }
    const bool emits = request->computed >= request->prefill_end;
    request->in_flight += emits;
    VECTOR_PUSH(
        server->arena, &batch->entries,
        (SglangEntry){request, request->computed, request->outcome->preemptions, prefills, emits});
}

/* ---- Prefill ---- */

/* What is left for the prompts of one step. */
typedef struct {
    double promised_tokens; /* to outputs; the prompts' own pages are taken at once */
    int64_t chunk_tokens, input_tokens;
    int32_t prompts;
} PrefillBudget;

static void add_prompt(SglangServer *server, SglangBatch *batch, PrefillBudget *budget,
                       SglangRequest *request, int32_t tokens)
{
    add_tokens(server, batch, request, tokens);
    const bool is_cut = request->computed < request->prefill_end;
    budget->promised_tokens += server->pool.page_tokens + (is_cut ? 0 : tokens_allowed(request));
    budget->chunk_tokens -= paged(server, tokens);
    budget->input_tokens -= paged(server, tokens);
    budget->prompts++;
    server->chunked = is_cut ? request : NULL;
    server->corners->cut_prompts += is_cut;
}

/* A prompt enters whole, or else is cut to whole pages. */
static int32_t chunk_of(const SglangServer *server, int32_t wanted, int64_t max_tokens)
{
    const int32_t page = server->pool.page_tokens;
    return paged(server, wanted) <= max_tokens ? wanted : (int32_t)MAX(max_tokens / page * page, 0);
}

/* Returns whether the pass goes on. */
static bool try_prompt(SglangServer *server, SglangBatch *batch, PrefillBudget *budget)
{
    const KvsimEngine *engine = &server->config->engine;
    SglangRequest *request = server->waiting.items[0];
    const int32_t known = known_tokens(request);
    int32_t unlocked = 0;
    const int32_t hit_pages = radix_match(&server->pool, &request->path, known - 1, &unlocked);
    const int32_t wanted = known - hit_pages * engine->block_size;
    const int32_t tokens = chunk_of(server, wanted, budget->chunk_tokens);
    const int32_t max_prompts = server->config->sglang.prefill_max_requests;
    if (request->in_flight > 0 || tokens == 0 ||
        (int32_t)server->running.count >= engine->max_num_seqs ||
        (max_prompts > 0 && budget->prompts >= max_prompts) ||
        (budget->prompts > 0 &&
         budget->input_tokens <= (engine->enable_chunked_prefill ? 0 : paged(server, wanted)))) {
        return false;
    }
    const double room =
        (double)(radix_free_tokens(&server->pool) - (int64_t)unlocked * engine->block_size) -
        budget->promised_tokens;
    if (server->running.count > 0 &&
        wanted + tokens_allowed(request) + engine->block_size >= room) {
        server->is_full = true;
        server->corners->reserve_refusals++;
        return false;
    }
    PLAIN_REMOVE(&server->waiting, request);
    VECTOR_PUSH(server->arena, &server->running, request);
    radix_lock(&server->pool, &request->path, hit_pages);
    request->computed = known - wanted;
    request->prefill_end = known;
    if (request->outcome->scheduled_ns < 0) {
        request->outcome->scheduled_ns = server->now_ns;
        request->outcome->cached_tokens = request->computed;
        server->corners->hits += hit_pages > 0;
    }
    add_prompt(server, batch, budget, request, tokens);
    return server->chunked == NULL;
}

/* Returns how many prompts it added. */
static int32_t add_prefills(SglangServer *server, SglangBatch *batch)
{
    const KvsimConfig *config = server->config;
    const int32_t max_input = config->sglang.max_prefill_tokens;
    PrefillBudget budget = {
        .chunk_tokens = config->engine.max_num_batched_tokens - batch->shape.tokens,
        .input_tokens = (max_input > 0 ? max_input : INT32_MAX) - batch->shape.tokens};
    int64_t allowed_tokens = 0;
    for (size_t i = 0; i < server->running.count; i++) {
        const SglangRequest *request = server->running.items[i];
        allowed_tokens += request != server->chunked ? tokens_allowed(request) : 0;
    }
    budget.promised_tokens = (double)allowed_tokens * new_token_ratio(server);
    SglangRequest *chunked = server->chunked;
    if (chunked != NULL) {
        radix_insert(&server->pool, &chunked->path, chunked->computed);
        const int32_t tokens = chunk_of(server, chunked->prefill_end - chunked->computed,
                                        MIN(budget.chunk_tokens, radix_free_tokens(&server->pool)));
        if (tokens > 0) {
            add_prompt(server, batch, &budget, chunked, tokens);
        }
    }
    bool goes_on = server->chunked == NULL && !server->is_full;
    while (goes_on && server->waiting.count > 0) {
        goes_on = try_prompt(server, batch, &budget);
    }
    return budget.prompts;
}

/* ---- Decode ---- */

static bool decodes_fit(const SglangServer *server)
{
    int64_t needed_tokens = 0;
    for (size_t i = 0; i < server->running.count; i++) {
        const SglangRequest *request = server->running.items[i];
        const bool is_due =
            request != server->chunked && request->computed % server->pool.page_tokens == 0;
        needed_tokens += is_due ? server->pool.page_tokens : 0;
    }
    return needed_tokens <= radix_free_tokens(&server->pool);
}

/* The fewest generated tokens, then the longest prompt, then the last to start. */
static SglangRequest *next_victim(const SglangServer *server)
{
    SglangRequest *victim = server->running.items[0];
    for (size_t i = 1; i < server->running.count; i++) {
        const KvsimOutcome *other = server->running.items[i]->outcome;
        if (other->output_tokens != victim->outcome->output_tokens
                ? other->output_tokens < victim->outcome->output_tokens
                : other->prompt_tokens >= victim->outcome->prompt_tokens) {
            victim = server->running.items[i];
        }
    }
    return victim;
}

static void retract(SglangServer *server)
{
    while (server->running.count > 0 && !decodes_fit(server)) {
        SglangRequest *victim = next_victim(server);
        leave_batch(server, victim);
        victim->outcome->preemptions++;
        VECTOR_PUSH(server->arena, &server->waiting, victim);
        server->corners->retractions++;
    }
    radix_make_room(&server->pool, RETRACTION_TOKENS * (int64_t)server->running.count);
    double generated = 0;
    double allowed = 1;
    for (size_t i = 0; i < server->running.count; i++) {
        generated += server->running.items[i]->outcome->output_tokens + RETRACTION_TOKENS;
        allowed += server->running.items[i]->max_new_tokens;
    }
    server->ratio_when_set = MIN(generated / allowed, 1);
    server->decodes_since = 0;
}

/* Returns whether it had to retract. */
static bool add_decodes(SglangServer *server, SglangBatch *batch)
{
    const bool retracts = !decodes_fit(server);
    if (retracts) {
        retract(server);
    }
    for (size_t i = 0; i < server->running.count; i++) {
        if (server->running.items[i] != server->chunked) {
            add_tokens(server, batch, server->running.items[i], 1);
        }
    }
    return retracts;
}

/* ---- Steps ---- */

/* Returns whether there was anything to run. */
static bool launch_batch(SglangServer *server)
{
    SglangBatch *batch = &server->batches[server->batch_count];
    *batch = (SglangBatch){0};
    const bool mixes = server->config->sglang.enable_mixed_chunk;
    bool retracted = mixes && add_decodes(server, batch);
    const int32_t prompts = retracted ? 0 : add_prefills(server, batch);
    if (!mixes && prompts == 0) {
        retracted = add_decodes(server, batch);
    }
    server->corners->stalled_decodes += batch->entries.count < server->running.count;
    server->decodes_since += prompts == 0 && !retracted;
    if (server->running.count == 0 && !retracted) {
        server->ratio_when_set = server->ratio_at_start;
        server->decodes_since = 0;
    }
    if (batch->entries.count == 0) {
        return retracted && server->batch_count == 0;
    }
    if (server->now_ns > server->clock_ps / PS_PER_NS) {
        server->clock_ps = (Wide)server->now_ns * PS_PER_NS;
    }
    server->clock_ps += step_time(&server->config->step, &batch->shape).time_ps;
    batch->end_ps = server->clock_ps;
    server->batch_count++;
    return true;
}

static void read_result(SglangServer *server, const SglangEntry *entry)
{
    SglangRequest *request = entry->request;
    KvsimOutcome *outcome = request->outcome;
    if (request->ended) {
        server->corners->wasted_decodes++;
        return;
    }
    const bool has_its_pages = entry->retractions == outcome->preemptions;
    if (entry->prefills && has_its_pages) {
        radix_insert(&server->pool, &request->path, entry->end_token);
    }
    if (!entry->emits) {
        return;
    }
    request->in_flight--;
    outcome->first_token_ns =
        outcome->output_tokens == 0 ? server->now_ns : outcome->first_token_ns;
    if (++outcome->output_tokens == request->output_tokens) {
        radix_insert(&server->pool, &request->path, has_its_pages ? known_tokens(request) - 1 : 0);
        end_request(server, request, KVSIM_COMPLETED);
    }
}

static void end_step(SglangServer *server)
{
    const SglangBatch batch = server->batches[0];
    server->batches[0] = server->batches[1];
    server->batch_count--;
    for (size_t i = 0; i < batch.entries.count; i++) {
        read_result(server, &batch.entries.items[i]);
    }
}

static void receive(SglangServer *server, const KvsimRequest *row, KvsimOutcome *outcome)
{
    const int32_t max_model_len = server->config->engine.max_model_len;
    SglangRequest *request = ARENA_NEW(server->arena, SglangRequest);
    *outcome = (KvsimOutcome){.id = row->id,
                              .arrival_ns = row->arrival_ns,
                              .scheduled_ns = -1,
                              .first_token_ns = -1,
                              .prompt_tokens = row->prompt_tokens};
    *request = (SglangRequest){.path = {.row = row},
                               .outcome = outcome,
                               .max_new_tokens =
                                   row->max_tokens > 0 ? row->max_tokens : row->output_tokens};
    if (max_model_len > 0) {
        request->max_new_tokens = MIN(request->max_new_tokens, max_model_len - row->prompt_tokens);
    }
    request->output_tokens = MIN(row->output_tokens, request->max_new_tokens);
    VECTOR_PUSH(server->arena, &server->waiting, request);
    if (request->max_new_tokens <= 0) {
        end_request(server, request, KVSIM_EXCEEDS_MODEL_LEN);
    }
}

TrialReplay reference_sglang_replay(Arena *arena, const Trial *trial, SglangCorners *corners)
{
    const KvsimEngine *engine = &trial->config.engine;
    const double ratio = MIN(0.7 * trial->config.sglang.schedule_conservativeness, 1);
    SglangServer server = {.arena = arena,
                           .config = &trial->config,
                           .corners = corners,
                           .pool = {.arena = arena,
                                    .corners = corners,
                                    .page_tokens = engine->block_size,
                                    .caches = engine->enable_prefix_caching,
                                    .empty_pages = (int32_t)engine->kv_blocks},
                           .ratio_at_start = ratio,
                           .ratio_when_set = ratio};
    const TrialReplay replay = {.outcomes = ARENA_ARRAY(arena, KvsimOutcome, trial->count),
                                .count = trial->count};
    int32_t arrived = 0;
    for (int32_t events = 0; arrived < trial->count || server.batch_count > 0; events++) {
        if (events == MAX_EVENTS) {
            return (TrialReplay){.failure = "the reference simulator is stuck"};
        }
        /* A step's end comes before an arrival at that instant. Batches form only at a step's end,
         * or when an arrival finds the engine idle. */
        const int64_t step_end_ns =
            server.batch_count > 0 ? (int64_t)(server.batches[0].end_ps / PS_PER_NS) : INT64_MAX;
        server.now_ns = MIN(
            step_end_ns, arrived < trial->count ? trial->requests[arrived].arrival_ns : INT64_MAX);
        const bool forms = server.batch_count == 0 || step_end_ns == server.now_ns;
        if (step_end_ns == server.now_ns) {
            end_step(&server);
        }
        for (; arrived < trial->count && trial->requests[arrived].arrival_ns == server.now_ns;
             arrived++) {
            receive(&server, &trial->requests[arrived], &replay.outcomes[arrived]);
        }
        while (forms && server.batch_count < (engine->async_scheduling ? 2 : 1) &&
               launch_batch(&server)) {
        }
    }
    return server.waiting.count + server.running.count == 0
               ? replay
               : (TrialReplay){.failure = "the reference simulator left a request"};
}
