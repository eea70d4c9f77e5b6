/* SGLang: a step is all prefill if any prompt can go on or start, and otherwise all decode.
 *
 * A prompt starts only if there is room for its output, and for a share of what the running
 * requests may still generate. The share falls with each decode step. When it proves too low,
 * requests are retracted and it rises again. */
#include "sim/engine/fastpath/steady_decode.h"
#include "sim/policies/allocation/token_ratio.h"

/* A decoder keeps this much room for each request that it has taken. */
#define DECODER_RESERVE_TOKENS 512

typedef struct {
    /* The share as it was last set, and the decode steps before that. */
    double set_ratio;
    int64_t set_at_step;
    bool retracted; /* since it was last idle */
    int64_t prefill_batches;
    bool is_full; /* nobody is tried until `departures` has moved on */
    int64_t full_at_departures;

    /* Of the batch being formed. */
    int32_t prompts;
    int64_t input_tokens;
    bool has_cut_prompt;
    double promised_tokens; /* to the outputs of its prompts */
    double running_tokens;  /* the share for the running requests; negative until it is needed */
} Sglang;

static int64_t decode_steps(const Replica *replica, const Sglang *sglang)
{
    return replica->formed_batches - sglang->prefill_batches;
}

static double current_ratio(const Replica *replica, const Sglang *sglang)
{
    const double starting =
        token_ratio_start(replica->group->config.sglang.schedule_conservativeness);
    return token_ratio_after(starting, sglang->retracted ? sglang->set_ratio : starting,
                             decode_steps(replica, sglang) - sglang->set_at_step);
}

static int32_t whole_pages(const Replica *replica, int32_t tokens)
{
    return blocks_covering(tokens, replica->engine->block_size) * replica->engine->block_size;
}

static int32_t output_left_tokens(const Job *job)
{
    return MIN(job->token_limit - job->view.generated_tokens, TOKEN_RATIO_CLIP_TOKENS);
}

/* ---- Prefill ---- */

/* Prompts enter whole until one does not fit. That one is cut to whole pages. */
static int32_t cut_chunk(const Replica *replica, const Batch *batch, int32_t tokens,
                         int32_t wanted_tokens)
{
    const Sglang *sglang = replica->scheduler_state;
    const KvsimSglang *limits = &replica->group->config.sglang;
    const bool chunks = replica->engine->enable_chunked_prefill;
    const int64_t input = sglang->input_tokens + (chunks ? 0 : whole_pages(replica, wanted_tokens));
    if (sglang->prompts > 0 &&
        (sglang->has_cut_prompt ||
         (limits->prefill_max_requests > 0 && sglang->prompts >= limits->prefill_max_requests) ||
         (limits->max_prefill_tokens > 0 && input >= limits->max_prefill_tokens))) {
        return 0;
    }
    return whole_pages(replica, wanted_tokens) <= batch->budget_tokens && tokens == wanted_tokens
               ? tokens
               : tokens - tokens % replica->engine->block_size;
}

static void count_prompt(Replica *replica, Batch *batch, const Job *job, int32_t tokens)
{
    Sglang *sglang = replica->scheduler_state;
    const bool cut = job_is_prefilling(job);
    batch->budget_tokens -= whole_pages(replica, tokens) - tokens;
    sglang->prompts++;
    sglang->input_tokens += whole_pages(replica, tokens);
    sglang->has_cut_prompt |= cut;
    sglang->promised_tokens += replica->engine->block_size + (cut ? 0 : output_left_tokens(job));
}

static void started(Replica *replica, Batch *batch, Job *job, const StartPlan *plan)
{
    if (plan->computed_tokens < job->prefill_end) {
        count_prompt(replica, batch, job, plan->tokens);
    }
}

static double running_share_tokens(Replica *replica, const Batch *batch)
{
    int64_t tokens = 0;
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        Job *job = OWNER_OF(link, Job, place);
        steady_refresh(replica, job);
        const BatchEntry *entry = batch_entry(batch, job);
        tokens += entry != NULL && entry->prefill ? 0 : output_left_tokens(job);
    }
    return (double)tokens * current_ratio(replica, replica->scheduler_state);
}

static int64_t tokens_left_after(const Replica *replica, const Job *job, const StartPlan *plan)
{
    const int32_t known = job_known_tokens(job);
    const int64_t blocks = plan->offer.available_blocks - plan->offer.needed_blocks;
    return blocks * replica->engine->block_size + whole_pages(replica, known) - known;
}

static bool has_room_to_prefill(Replica *replica, const Job *job, const StartPlan *plan)
{
    Sglang *sglang = replica->scheduler_state;
    const double room = (double)(tokens_left_after(replica, job, plan) - output_left_tokens(job) -
                                 replica->engine->block_size) -
                        sglang->promised_tokens;
    if (room > (double)replica->running.count * TOKEN_RATIO_CLIP_TOKENS) {
        return true;
    }
    if (sglang->running_tokens < 0) {
        sglang->running_tokens = running_share_tokens(replica, replica->forming);
    }
    return room > sglang->running_tokens;
}

/* Besides the reserve, any one request must be able to finish if all the others are retracted. */
static bool has_room_to_receive(Replica *replica, const Job *job, const StartPlan *plan)
{
    const int64_t taken = replica->running.count + replica->holders.count;
    int64_t retractable = 0;
    int64_t longest = 0;
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        Job *other = OWNER_OF(link, Job, place);
        steady_refresh(replica, other);
        retractable += job_known_tokens(other);
        longest = MAX(longest, (int64_t)other->view.prompt_tokens +
                                   MIN(other->token_limit, TOKEN_RATIO_CLIP_TOKENS));
    }
    const int64_t kept = MAX(taken * DECODER_RESERVE_TOKENS, longest - retractable);
    const int64_t own = MAX(DECODER_RESERVE_TOKENS, output_left_tokens(job) - retractable);
    return taken < replica->engine->max_num_seqs &&
           tokens_left_after(replica, job, plan) >= kept + own;
}

static bool has_room(Replica *replica, const Job *job, const StartPlan *plan)
{
    const bool is_alone = replica->running.count == 0 && replica->loading.count == 0 &&
                          replica->exported.count + replica->read.count == 0;
    if (is_alone || job->stage == STAGE_COPIED) {
        return true;
    }
    return job->brought_tokens > 0 ? has_room_to_receive(replica, job, plan)
                                   : has_room_to_prefill(replica, job, plan);
}

/* What it computed last goes into the tree first. It was tested whole when it started, so only the
 * free blocks can shorten its chunks now. */
static void continue_cut_prompt(Replica *replica, Batch *batch, Job *job)
{
    const int32_t computed = job->view.computed_tokens;
    job_publish(replica, job, computed);
    job_free_passed(replica, batch, job);
    int32_t tokens = chunk_tokens(replica, batch, job, computed, job->prefill_end - computed);
    const int64_t available = kv_available_blocks(&replica->kv, &job->table);
    while (tokens > 0 &&
           kv_lacking_blocks(&replica->kv, &job->table, computed + tokens) > available) {
        tokens = (tokens - 1) / replica->engine->block_size * replica->engine->block_size;
    }
    if (tokens > 0) {
        kv_grow(&replica->kv, &job->table, computed + tokens,
                kv_lacking_blocks(&replica->kv, &job->table, computed + tokens));
        batch_add(replica, batch, job, tokens);
        count_prompt(replica, batch, job, tokens);
    } else {
        replica->queue_changed = false; /* nothing can start until blocks come back */
    }
}

static Job *cut_prompt_of(const Replica *replica)
{
    Job *last = replica->stepped.last != NULL ? OWNER_OF(replica->stepped.last, Job, second) : NULL;
    return last != NULL && job_is_prefilling(last) ? last : NULL;
}

static void add_prefills(Replica *replica, Batch *batch)
{
    Sglang *sglang = replica->scheduler_state;
    Job *cut = cut_prompt_of(replica);
    if (cut != NULL) {
        continue_cut_prompt(replica, batch, cut);
        if (job_is_prefilling(cut)) {
            return;
        }
    }
    if (sglang->is_full && sglang->full_at_departures == replica->departures &&
        replica->running.count > 0 && replica->group->role != KVSIM_ROLE_DECODE) {
        replica->queue_changed = false;
        replica->retry_free_blocks = INT64_MAX;
        return;
    }
    admit_waiting(replica, batch, false);
    sglang->is_full = replica->wait == KVSIM_WAIT_KV_BLOCKS;
    sglang->full_at_departures = replica->departures;
}

/* ---- Decode ---- */

static void raise_ratio(Replica *replica, Sglang *sglang)
{
    double generated = 0;
    double allowed = 1;
    for (const Link *link = replica->running.first; link != NULL; link = link->next) {
        const Job *job = OWNER_OF(link, Job, place);
        generated += job->view.generated_tokens + TOKEN_RATIO_RETRACTION_TOKENS;
        allowed += job->token_limit;
    }
    sglang->retracted = true;
    sglang->set_ratio = MIN(generated / allowed, 1);
    sglang->set_at_step = decode_steps(replica, sglang) + 1;
}

/* A decoder keeps a retracted request's KV in host memory. */
static void retract_until_decodes_fit(Replica *replica, Batch *batch)
{
    Pool *pool = pool_of(replica);
    steady_materialize_due(replica);
    if (running_lacking_blocks(replica) <= pool->free_blocks) {
        return;
    }
    steady_materialize_all(replica);
    for (int64_t lacking = running_lacking_blocks(replica); lacking > pool->free_blocks;
         lacking = running_lacking_blocks(replica)) {
        Job *newest = OWNER_OF(replica->running.last, Job, place);
        if (batch->preempted == 0) {
            replica->tally.failed_allocations++;
            policy_notify(&replica->policy, KVSIM_EVENT_SHORTAGE, &newest->view);
        }
        Job *victim = preempt_victim(replica, batch, newest, lacking);
        if (replica->group->role == KVSIM_ROLE_DECODE && victim->view.swapped_tokens == 0) {
            victim->brought_tokens = victim->max_computed;
            job_move_to_front(replica, victim);
        }
    }
    if (batch->preempted > 0) {
        const int64_t tokens = (int64_t)replica->running.count * TOKEN_RATIO_RETRACTION_TOKENS;
        pool_make_empty(pool, ceil_div(tokens, replica->engine->block_size));
        raise_ratio(replica, replica->scheduler_state);
    }
}

static void add_decodes(Replica *replica, Batch *batch)
{
    const int64_t budget_tokens = batch->budget_tokens;
    batch->budget_tokens = INT32_MAX;
    replica->defers_prefills = true;
    retract_until_decodes_fit(replica, batch);
    continue_running(replica, batch);
    replica->defers_prefills = false;
    batch->budget_tokens = budget_tokens - (INT32_MAX - batch->budget_tokens);
}

/* A prompt that nothing will make room for starts again, or ends if it cannot fit at all. */
static void give_up_if_stuck(Replica *replica, Batch *batch)
{
    Job *cut = cut_prompt_of(replica);
    if (cut != NULL && replica->running.count == 1 && batch->entries.count == 0 &&
        !batch_exists(replica->current) && replica->exported.count + replica->read.count == 0) {
        preempt_victim(replica, batch, cut, 1);
    }
}

static void fill_batch(Replica *replica, Batch *batch)
{
    Sglang *sglang = replica->scheduler_state;
    sglang->prompts = 0;
    sglang->input_tokens = 0;
    sglang->has_cut_prompt = false;
    sglang->promised_tokens = 0;
    sglang->running_tokens = -1;
    const bool is_decoder = replica->group->role == KVSIM_ROLE_DECODE;
    if (is_decoder || replica->group->config.sglang.enable_mixed_chunk) {
        add_decodes(replica, batch);
        sglang->input_tokens = replica->engine->max_num_batched_tokens - batch->budget_tokens;
        batch->budget_tokens = is_decoder ? INT32_MAX : batch->budget_tokens;
        if (batch->preempted == 0) {
            add_prefills(replica, batch);
        }
    } else {
        add_prefills(replica, batch);
        if (batch->entries.count > 0) {
            steady_materialize_all(replica);
        } else {
            add_decodes(replica, batch);
        }
    }
    give_up_if_stuck(replica, batch);
    sglang->prefill_batches += sglang->prompts > 0;
    if (replica->running.count == 0 && batch->preempted == 0) {
        sglang->retracted = false;
        sglang->set_at_step = decode_steps(replica, sglang);
    }
}

const Scheduler scheduler_sglang = {
    .fill_batch = fill_batch,
    .cut_chunk = cut_chunk,
    .has_room = has_room,
    .started = started,
    .state_bytes = sizeof(Sglang),
    .victim = "fewest-generated",
    .publishes_results = true,
    .has_radix_cache = true,
    .requeues_last = true,
    .wastes_last_decode = true,
    .separates_prefill = true,
    .idle_check_steps = 1,
    .decoder_allocates_first = true,
    .prefiller_gives_token = true,
};
