#include "tests/reference/reference_replica.h"

#include "sim/base/hash.h"
#include "sim/engine/step_time.h"
#include "tests/reference/reference_list.h"

enum {
    LONG_QUIET_STEPS = 32
};

static void count(const PlainReplica *replica, Corner corner, bool reached)
{
    replica->run->corners->times[corner] += reached;
}

/* ---- Blocks ---- */

static int32_t blocks_for(const PlainReplica *replica, int32_t tokens)
{
    return (int32_t)ceil_div(tokens, replica->engine->block_size);
}

static int64_t free_blocks(const PlainReplica *replica)
{
    return (int64_t)replica->pool.free_queue.count;
}

static int64_t held_blocks(const PlainReplica *replica)
{
    return replica->engine->kv_blocks - free_blocks(replica);
}

static uint64_t block_name(const PlainRequest *request, int32_t index, int32_t block_size)
{
    const KvsimRequest *row = request->row;
    uint64_t name = hash_chain(hash_chain(1, row->adapter), (uint64_t)index);
    int32_t start = 0;
    for (int32_t i = 0; i < row->segment_count; i++) {
        name = hash_chain(hash_chain(name, (uint64_t)start), row->segments[i].id);
        start = row->segments[i].end_token;
        if (start >= (index + 1) * block_size) {
            return name | 1;
        }
    }
    return hash_chain(hash_chain(2, (uint64_t)request->arrival_order), (uint64_t)index) | 1;
}

static void store_blocks(PlainReplica *replica, PlainRequest *request, int32_t tokens)
{
    const int32_t full_blocks = tokens / replica->engine->block_size;
    if (replica->engine->enable_prefix_caching && full_blocks > request->stored_blocks) {
        reference_pool_store(&replica->pool, request->blocks.items, request->names,
                             request->stored_blocks, full_blocks);
        request->stored_blocks = full_blocks;
    }
}

/* Puts `tokens` more of the request in the batch. The caller has seen that they fit. */
static void allocate(PlainReplica *replica, PlainRequest *request, int32_t tokens)
{
    const int32_t end = request->computed + tokens;
    while ((int32_t)request->blocks.count < blocks_for(replica, end)) {
        PlainBlock *block = reference_pool_take(&replica->pool);
        VECTOR_PUSH(replica->run->arena, &request->blocks, block);
    }
    request->scheduled = tokens;
    request->hashable = MAX(request->hashable, MIN(end, request->known));
    store_blocks(replica, request, MIN(end, request->prefill_end));
}

static void release(PlainReplica *replica, PlainRequest *request)
{
    const int32_t prefilled_blocks = request->stored_blocks;
    store_blocks(replica, request,
                 MAX(request->hashable, MIN(request->computed, request->known - 1)));
    for (int32_t i = prefilled_blocks; i < request->stored_blocks; i++) {
        request->blocks.items[i]->decoded = true;
    }
    reference_pool_release(&replica->pool, &request->state_blocks);
    reference_pool_release(&replica->pool, &request->blocks);
    request->computed = request->hashable = request->stored_blocks = 0;
}

/* ---- Arriving and ending ---- */

static void end_request(PlainReplica *replica, PlainRequest *request, KvsimEnd end)
{
    release(replica, request);
    PLAIN_REMOVE(&replica->running, request);
    PLAIN_REMOVE(&replica->waiting, request);
    request->ended = true;
    request->outcome->end = end;
    request->outcome->finish_ns = replica->run->now_ns;
}

static int32_t longest_chunk(const PlainReplica *replica, int32_t wanted)
{
    const int32_t threshold = replica->engine->long_prefill_token_threshold;
    return threshold > 0 ? MIN(wanted, threshold) : wanted;
}

static bool exceeds_step(const PlainReplica *replica, int32_t wanted, int32_t budget)
{
    return !replica->engine->enable_chunked_prefill && longest_chunk(replica, wanted) > budget;
}

static bool exceeds_pool(const PlainReplica *replica, int32_t tokens)
{
    return blocks_for(replica, tokens) + replica->engine->state_blocks > replica->engine->kv_blocks;
}

static bool more_urgent(const PlainRequest *request, const PlainRequest *other)
{
    return request->row->priority != other->row->priority
               ? request->row->priority < other->row->priority
               : request->arrival_order < other->arrival_order;
}

static bool waits_behind(const PlainReplica *replica, const PlainRequest *request,
                         const PlainRequest *other)
{
    if (replica->engine->priority_scheduling) {
        return more_urgent(other, request);
    }
    return request->outcome->preemptions == 0 || other->passed_over;
}

static void enqueue(PlainReplica *replica, PlainRequest *request)
{
    size_t place = 0;
    while (place < replica->waiting.count &&
           waits_behind(replica, request, replica->waiting.items[place])) {
        place++;
    }
    PLAIN_INSERT(replica->run->arena, &replica->waiting, place, request);
}

static void prepare(const PlainReplica *replica, PlainRequest *request)
{
    const KvsimEngine *engine = replica->engine;
    const KvsimRequest *row = request->row;
    request->known = row->prompt_tokens;
    request->ends_on_stop_token = row->max_tokens > row->output_tokens;
    request->output_limit = row->output_tokens;
    if (row->max_tokens > 0) {
        request->output_limit = MIN(request->output_limit, row->max_tokens);
    }
    if (engine->max_model_len > 0) {
        request->output_limit = MIN(request->output_limit, engine->max_model_len - request->known);
    }
    const int32_t blocks = blocks_for(replica, row->prompt_tokens + row->output_tokens);
    request->names = ARENA_ARRAY(replica->run->arena, uint64_t, blocks);
    for (int32_t i = 0; i < blocks; i++) {
        request->names[i] = block_name(request, i, engine->block_size);
    }
}

void reference_replica_receive(PlainReplica *replica, PlainRequest *request)
{
    const KvsimEngine *engine = replica->engine;
    prepare(replica, request);
    if ((engine->max_model_len > 0 && request->known >= engine->max_model_len) ||
        exceeds_step(replica, request->known, engine->max_num_batched_tokens)) {
        end_request(replica, request, KVSIM_EXCEEDS_MODEL_LEN);
    } else if (exceeds_pool(replica, request->known)) {
        end_request(replica, request, KVSIM_EXCEEDS_POOL);
    } else {
        enqueue(replica, request);
        replica->wants_batch |= replica->batch_count == 0;
    }
}

/* ---- The running pass ---- */

static int32_t budget_left(const PlainReplica *replica)
{
    int32_t budget = replica->engine->max_num_batched_tokens;
    for (size_t i = 0; i < replica->running.count; i++) {
        budget -= replica->running.items[i]->scheduled;
    }
    return budget;
}

static int32_t tokens_wanted(const PlainReplica *replica, const PlainRequest *request)
{
    const int32_t generated = request->outcome->output_tokens + request->in_flight;
    if (generated == request->output_limit && !request->ends_on_stop_token) {
        return 0;
    }
    const int32_t wanted = request->known + request->in_flight - request->computed;
    const int32_t max_model_len = replica->engine->max_model_len;
    return max_model_len > 0 ? MIN(wanted, max_model_len - 1 - request->computed) : wanted;
}

static size_t victim_place(const PlainReplica *replica)
{
    size_t place = replica->running.count - 1;
    for (size_t i = 0; replica->engine->priority_scheduling && i < replica->running.count; i++) {
        if (more_urgent(replica->running.items[place], replica->running.items[i])) {
            place = i;
        }
    }
    return place;
}

static void preempt(PlainReplica *replica, PlainRequest *victim)
{
    victim->most_computed = MAX(victim->most_computed, victim->computed);
    victim->scheduled = 0;
    victim->outcome->preemptions++;
    replica->run->totals->preemptions++;
    release(replica, victim);
    PLAIN_REMOVE(&replica->running, victim);
    enqueue(replica, victim);
}

/* Preempts until the tokens of the request at `*place` fit. False if it was itself the victim.
 * Like vLLM, it moves `*place` back only for a victim that had tokens in the batch. */
static bool make_room(PlainReplica *replica, size_t *place, int32_t tokens)
{
    const PlainRequest *request = replica->running.items[*place];
    const int32_t needed =
        blocks_for(replica, request->computed + tokens) - (int32_t)request->blocks.count;
    while (needed > free_blocks(replica)) {
        const size_t victim_at = victim_place(replica);
        PlainRequest *victim = replica->running.items[victim_at];
        const bool withdrawn = victim->scheduled > 0;
        count(replica, CORNER_SELF_PREEMPTION, victim == request);
        count(replica, CORNER_WITHDRAWN, withdrawn);
        count(replica, CORNER_LOST_PLACE,
              !withdrawn && victim_at < *place && *place + 1 < replica->running.count);
        *place -= withdrawn;
        preempt(replica, victim);
        if (victim == request) {
            return false;
        }
    }
    return true;
}

static void continue_running(PlainReplica *replica)
{
    for (size_t place = 0; place < replica->running.count && budget_left(replica) > 0; place++) {
        PlainRequest *request = replica->running.items[place];
        const int32_t wanted = longest_chunk(replica, tokens_wanted(replica, request));
        const int32_t tokens = MIN(wanted, budget_left(replica));
        if (tokens == 0) {
            continue;
        }
        if (!make_room(replica, &place, tokens)) {
            return;
        }
        allocate(replica, request, tokens);
    }
}

/* ---- The waiting pass ---- */

/* A step of V0's that admits holds no running request, but their adapters count all the same. */
static bool adapter_in_use(const PlainReplica *replica, uint64_t adapter, size_t among_first)
{
    for (size_t i = 0; i < among_first; i++) {
        const PlainRequest *request = replica->running.items[i];
        if (request->row->adapter == adapter &&
            (request->scheduled > 0 || replica->engine->prefill_first)) {
            return true;
        }
    }
    return false;
}

static bool adapter_must_wait(const PlainReplica *replica, uint64_t adapter)
{
    if (adapter == 0 || replica->engine->max_loras == 0 ||
        adapter_in_use(replica, adapter, replica->running.count)) {
        return false;
    }
    int32_t adapters = 0;
    for (size_t i = 0; i < replica->running.count; i++) {
        const uint64_t other = replica->running.items[i]->row->adapter;
        adapters += other != 0 && adapter_in_use(replica, other, i + 1) &&
                    !adapter_in_use(replica, other, i);
    }
    return adapters >= replica->engine->max_loras;
}

typedef struct {
    int32_t blocks, idle_blocks, tokens;
} Hit;

static Hit look_up(const PlainReplica *replica, const PlainRequest *request)
{
    Hit hit = {0};
    while (hit.blocks < (request->known - 1) / replica->engine->block_size) {
        const PlainBlock *block = reference_pool_find(&replica->pool, request->names[hit.blocks]);
        if (block == NULL) {
            break;
        }
        hit.blocks++;
        hit.idle_blocks += block->holders == 0;
        hit.tokens += replica->engine->block_size;
    }
    return hit;
}

static bool has_room(const PlainReplica *replica, Hit hit, int32_t end_token)
{
    const KvsimEngine *engine = replica->engine;
    const int64_t needed =
        blocks_for(replica, end_token) - hit.blocks + hit.idle_blocks + engine->state_blocks;
    const int64_t watermark =
        replica->running.count > 0 ? (int64_t)(engine->watermark * (double)engine->kv_blocks) : 0;
    const bool fits = needed + watermark <= free_blocks(replica);
    count(replica, CORNER_WATERMARK, !fits && needed <= free_blocks(replica));
    return fits;
}

static void admit(PlainReplica *replica, PlainRequest *request, Hit hit, int32_t tokens)
{
    Arena *arena = replica->run->arena;
    const bool first_time = request->outcome->scheduled_ns < 0;
    if (first_time) {
        request->outcome->scheduled_ns = replica->run->now_ns;
        request->outcome->cached_tokens = hit.tokens;
    }
    for (int32_t i = 0; i < hit.blocks; i++) {
        PlainBlock *block = reference_pool_find(&replica->pool, request->names[i]);
        count(replica, block->holders > 0 ? CORNER_SHARED_BLOCK : CORNER_IDLE_HIT, true);
        count(replica, CORNER_OUTPUT_SHARED, first_time && block->decoded);
        reference_pool_hold(&replica->pool, block);
        VECTOR_PUSH(arena, &request->blocks, block);
    }
    for (int32_t i = 0; i < replica->engine->state_blocks; i++) {
        PlainBlock *block = reference_pool_take(&replica->pool);
        VECTOR_PUSH(arena, &request->state_blocks, block);
    }
    request->stored_blocks = hit.blocks;
    request->computed = hit.tokens;
    request->prefill_end = request->known;
    request->passed_over = false;
    allocate(replica, request, tokens);
    PLAIN_REMOVE(&replica->waiting, request);
    VECTOR_PUSH(arena, &replica->running, request);
}

static bool try_to_admit(PlainReplica *replica, PlainRequest *request)
{
    const Hit hit = look_up(replica, request);
    const int32_t wanted = request->known - hit.tokens;
    const int32_t budget = budget_left(replica);
    const int32_t tokens = MIN(longest_chunk(replica, wanted), budget);
    const int32_t must_fit = replica->engine->scheduler_reserve_full_isl ? wanted : tokens;
    if (exceeds_step(replica, wanted, budget) || !has_room(replica, hit, hit.tokens + must_fit)) {
        return false;
    }
    admit(replica, request, hit, tokens);
    return true;
}

static void admit_waiting(PlainReplica *replica)
{
    const KvsimEngine *engine = replica->engine;
    size_t place = 0;
    while (place < replica->waiting.count && budget_left(replica) > 0 &&
           (int32_t)replica->running.count < engine->max_num_seqs) {
        PlainRequest *request = replica->waiting.items[place];
        if (adapter_must_wait(replica, request->row->adapter)) {
            count(replica, CORNER_ADAPTER_SKIP, true);
            request->passed_over = true;
            place++;
        } else if (exceeds_pool(replica, request->known)) {
            end_request(replica, request, KVSIM_OUTGREW_POOL);
        } else if (exceeds_step(replica, request->known, engine->max_num_batched_tokens)) {
            end_request(replica, request, KVSIM_EXCEEDS_MODEL_LEN);
        } else if (!try_to_admit(replica, request)) {
            return;
        }
    }
}

/* ---- Steps ---- */

static bool batch_is_empty(const PlainReplica *replica)
{
    return budget_left(replica) == replica->engine->max_num_batched_tokens;
}

/* Returns whether anyone was preempted. */
static bool form_batch(PlainReplica *replica)
{
    const int64_t preemptions = replica->run->totals->preemptions;
    if (replica->engine->prefill_first) {
        admit_waiting(replica);
        if (batch_is_empty(replica)) {
            continue_running(replica);
        }
    } else {
        continue_running(replica);
        if (replica->run->totals->preemptions == preemptions) {
            admit_waiting(replica);
        }
    }
    return replica->run->totals->preemptions > preemptions;
}

static void add_to_shape(StepShape *shape, const PlainRequest *request)
{
    shape->sequences++;
    for (int32_t i = 1; i <= request->scheduled; i++) {
        shape->tokens++;
        if (request->computed < request->prefill_end) {
            shape->prefill_tokens++;
            shape->attention_pairs += request->computed + i;
        } else {
            shape->context_tokens += request->computed + i;
        }
    }
}

static void watch_for_quiet(PlainReplica *replica, const StepShape *shape)
{
    const bool quiet = shape->prefill_tokens == 0 && replica->run->config->step.kv_read_s > 0 &&
                       shape->context_tokens == replica->last_context_tokens + shape->sequences;
    replica->quiet_steps = quiet ? replica->quiet_steps + 1 : 0;
    replica->last_context_tokens = shape->context_tokens;
    count(replica, CORNER_LONG_QUIET_STRETCH, replica->quiet_steps == LONG_QUIET_STEPS);
}

static void launch_batch(PlainReplica *replica)
{
    PlainRun *run = replica->run;
    PlainBatch *batch = &replica->batches[replica->batch_count++];
    batch->emitting.count = 0;
    StepShape shape = {0};
    for (size_t i = 0; i < replica->running.count; i++) {
        PlainRequest *request = replica->running.items[i];
        if (request->scheduled == 0) {
            continue;
        }
        add_to_shape(&shape, request);
        for (; request->scheduled > 0; request->scheduled--) {
            run->totals->recomputed_tokens += request->computed++ < request->most_computed;
        }
        if (request->computed == request->known + request->in_flight) {
            request->in_flight++;
            VECTOR_PUSH(run->arena, &batch->emitting, request);
        }
    }
    if (run->now_ns > replica->clock_ps / PS_PER_NS) {
        replica->clock_ps = (Wide)run->now_ns * PS_PER_NS;
    }
    batch->start_ps = replica->clock_ps;
    replica->clock_ps += step_time(&run->config->step, &shape).time_ps;
    batch->end_ps = replica->clock_ps;
    watch_for_quiet(replica, &shape);
}

void reference_replica_schedule(PlainReplica *replica)
{
    PlainRun *run = replica->run;
    const KvsimEngine *engine = replica->engine;
    const int32_t most_in_flight = engine->async_scheduling && !engine->prefill_first ? 2 : 1;
    replica->wants_batch = false;
    while (replica->batch_count < most_in_flight) {
        const bool preempted = form_batch(replica);
        run->peak_blocks = MAX(run->peak_blocks, held_blocks(replica));
        run->totals->peak_running = MAX(run->totals->peak_running, (int64_t)replica->running.count);
        if (!batch_is_empty(replica)) {
            launch_batch(replica);
        } else if (preempted && replica->batch_count == 0) {
            count(replica, CORNER_EMPTIED_BATCH, true);
        } else {
            return;
        }
    }
}

static void emit_token(PlainReplica *replica, PlainRequest *request, Wide time_ps)
{
    PlainRun *run = replica->run;
    KvsimOutcome *outcome = request->outcome;
    if (outcome->output_tokens == 0) {
        outcome->first_token_ns = run->now_ns;
    } else {
        run->totals->itl_s.count++;
        run->token_gaps_ps += time_ps - request->last_token_ps;
    }
    request->last_token_ps = time_ps;
    request->in_flight--;
    request->known++;
    if (++outcome->output_tokens == request->output_limit) {
        count(replica, CORNER_FINISHED_IN_QUEUE, request->blocks.count == 0);
        end_request(replica, request, KVSIM_COMPLETED);
    }
}

void reference_replica_end_step(PlainReplica *replica)
{
    const PlainBatch batch = replica->batches[0];
    replica->batches[0] = replica->batches[1];
    replica->batches[1] = batch;
    replica->batch_count--;
    replica->run->totals->steps++;
    replica->run->held_block_ps += (batch.end_ps - batch.start_ps) * held_blocks(replica);
    replica->wants_batch = true;
    for (size_t i = 0; i < batch.emitting.count; i++) {
        PlainRequest *request = batch.emitting.items[i];
        count(replica, CORNER_WASTED_DECODE, request->ended);
        if (!request->ended) {
            emit_token(replica, request, batch.end_ps);
        }
    }
}
