/* How the reference simulator forms a batch. */
#include "tests/reference/reference_rules.h"

/* ---- The running pass ---- */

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
    if (replica->run->config->kv_group_count > 0 && replica->running.count == 1) {
        const int32_t reached = victim->computed + victim->known - victim->row->prompt_tokens;
        victim->is_stuck = reached <= victim->alone_tokens;
        victim->alone_tokens = reached;
    }
    victim->max_computed = MAX(victim->max_computed, victim->computed);
    victim->scheduled = 0;
    victim->outcome->preemptions++;
    replica->run->totals->preemptions++;
    reference_release(replica, victim);
    PLAIN_REMOVE(&replica->running, victim);
    reference_enqueue(replica, victim);
}

/* Preempts until the tokens of the request at `*place` fit. False if it was itself the victim.
 * Like vLLM, it moves `*place` back only for a victim that had tokens in the batch. */
static bool make_room(PlainReplica *replica, size_t *place, int32_t tokens)
{
    PlainRequest *request = replica->running.items[*place];
    reference_kv_release_passed(replica, request);
    const int64_t needed =
        reference_kv_new_blocks(replica, request, 0, request->computed + tokens, false);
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
        const int32_t tokens = reference_kv_cut_chunk(replica, request, request->computed,
                                                      MIN(wanted, budget_left(replica)));
        if (tokens == 0) {
            continue;
        }
        if (!make_room(replica, &place, tokens)) {
            return;
        }
        reference_allocate(replica, request, tokens);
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

static bool has_room(const PlainReplica *replica, const PlainRequest *request, PlainHit hit,
                     int32_t end_token, bool capped)
{
    const KvsimEngine *engine = replica->engine;
    const int64_t needed =
        reference_kv_new_blocks(replica, request, hit.tokens, end_token, capped) + hit.idle_blocks +
        engine->state_blocks;
    const int64_t watermark =
        replica->running.count > 0 ? (int64_t)(engine->watermark * (double)engine->kv_blocks) : 0;
    const bool fits = needed + watermark <= free_blocks(replica);
    count(replica, CORNER_WATERMARK, !fits && needed <= free_blocks(replica));
    return fits;
}

static void admit(PlainReplica *replica, PlainRequest *request, PlainHit hit, int32_t tokens)
{
    Arena *arena = replica->run->arena;
    const bool first_time = request->outcome->scheduled_ns < 0;
    if (first_time) {
        request->outcome->scheduled_ns = replica->run->now_ns;
        request->outcome->cached_tokens = hit.tokens;
        request->outcome->unusable_tokens = hit.full_attention_tokens - hit.tokens;
    }
    reference_kv_take_hit(replica, request, hit, first_time);
    for (int32_t i = 0; i < replica->engine->state_blocks; i++) {
        PlainBlock *block = reference_pool_take(&replica->pool);
        VECTOR_PUSH(arena, &request->state_blocks, block);
    }
    request->computed = hit.tokens;
    request->prefill_end = request->known;
    request->passed_over = false;
    reference_allocate(replica, request, tokens);
    PLAIN_REMOVE(&replica->waiting, request);
    VECTOR_PUSH(arena, &replica->running, request);
}

/* Returns whether the request left the queue. */
static bool try_to_admit(PlainReplica *replica, PlainRequest *request)
{
    const PlainHit hit = reference_kv_look_up(replica, request);
    const int32_t wanted = request->known - hit.tokens;
    const int32_t budget = budget_left(replica);
    request->fork_token = hit.full_attention_tokens > hit.tokens ? hit.full_attention_tokens : 0;
    const int32_t tokens = reference_kv_cut_chunk(replica, request, hit.tokens,
                                                  MIN(longest_chunk(replica, wanted), budget));
    const bool fits = (!replica->engine->scheduler_reserve_full_isl ||
                       has_room(replica, request, hit, request->known, true)) &&
                      has_room(replica, request, hit, hit.tokens + tokens, false);
    /* vLLM would leave it at the head of the queue for ever. */
    if (!fits && replica->running.count == 0) {
        reference_end_request(replica, request,
                              request->outcome->scheduled_ns < 0 ? KVSIM_EXCEEDS_POOL
                                                                 : KVSIM_OUTGREW_POOL);
        return true;
    }
    if (exceeds_step(replica, wanted, budget) || tokens == 0 || hit.state_is_too_new || !fits) {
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
        } else if (request->is_stuck || reference_kv_exceeds_pool(replica, request)) {
            reference_end_request(replica, request, KVSIM_OUTGREW_POOL);
        } else if (exceeds_step(replica, request->known, engine->max_num_batched_tokens)) {
            reference_end_request(replica, request, KVSIM_EXCEEDS_MODEL_LEN);
        } else if (!try_to_admit(replica, request)) {
            return;
        }
    }
}

/* ---- Both ---- */

bool reference_form_batch(PlainReplica *replica)
{
    const int64_t preemptions = replica->run->totals->preemptions;
    replica->new_states.count = 0;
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
