/* The waiting pass: jobs start from the head of the queue while budget, slots and blocks last. */
#include "sim/engine/adapters.h"
#include "sim/engine/offload.h"
#include "sim/engine/transfer.h"

typedef struct {
    Batch *batch;
    bool swapped_only;
    Job *last_passed; /* at the front of the queue */
    int32_t passed_over;
    bool sides_passed;
    KvsimWait wait; /* why the first job that stays behind does */
    int64_t blocked_id;
    bool retries;              /* the next step's pass may end otherwise, whatever happens */
    int64_t retry_free_blocks; /* or one that finds this many free blocks */
} WaitingPass;

static void note_wait(WaitingPass *pass, const Job *job, KvsimWait wait)
{
    if (pass->wait == KVSIM_WAIT_NONE) {
        pass->wait = wait;
        pass->blocked_id = job != NULL ? job->view.id : -1;
    }
}

/* Skipped jobs go first, or by their rank under priority scheduling. */
static Job *next_candidate(Replica *replica, const WaitingPass *pass)
{
    Job *next = queue_after(&replica->queue, pass->last_passed);
    if (replica->queue.sides.count == 0 || pass->sides_passed) {
        return next;
    }
    Job *skipped = first_skipped_that_can_join(replica);
    const bool may_start =
        skipped != NULL && (!pass->swapped_only || skipped->view.swapped_tokens > 0);
    return may_start && (next == NULL || heap_key_less(skipped->queue_key, next->queue_key))
               ? skipped
               : next;
}

static int64_t watermark_blocks(const Replica *replica)
{
    const KvsimEngine *engine = replica->engine;
    return replica->running.count > 0 ? (int64_t)(engine->watermark * (double)engine->kv_blocks)
                                      : 0;
}

/* The new blocks that a job needs for KV up to `end_tokens`. */
static ALWAYS_INLINE int64_t blocks_to_start(const Replica *replica, const Job *job,
                                             const StartPlan *plan, int32_t end_tokens,
                                             bool whole_prompt)
{
    const KvLayout *layout = &replica->kv.layout;
    if (job->view.held_blocks == 0) {
        return kv_start_blocks(layout, plan->hit.tokens, plan->computed_tokens, end_tokens,
                               whole_prompt);
    }
    const int64_t lacking = kv_lacking_blocks(&replica->kv, &job->table, end_tokens);
    if (!whole_prompt || !has_sides(replica)) {
        return lacking;
    }
    const int32_t held = job->held_tokens - job->held_tokens % layout->block_size;
    const int64_t capped = kv_start_blocks(layout, held, held, end_tokens, true);
    return MIN(lacking, capped);
}

/* Hit blocks that are idle come out of the free ones, like new blocks. With
 * `scheduler_reserve_full_isl` all the known tokens must fit, though only a chunk is allocated. */
static bool fits(Replica *replica, const Job *job, const StartPlan *plan)
{
    const Scheduler *scheduler = replica->group->scheduler;
    const int64_t room = plan->offer.available_blocks - watermark_blocks(replica);
    const int64_t spared = job->stage == STAGE_COPY ? transfer_blocks_to_spare(replica) : 0;
    if (plan->new_blocks + plan->hit.idle_blocks + spared > room || plan->hit.too_fresh) {
        return false;
    }
    if (scheduler->has_room != NULL) {
        return plan->offer.needed_blocks <= room && scheduler->has_room(replica, job, plan);
    }
    /* A stalled job would start and preempt itself for ever, and never let a copied job of a lower
     * priority start. */
    return plan->offer.needed_blocks <= room ||
           !(replica->engine->scheduler_reserve_full_isl ||
             (job->is_stalled && replica->engine->priority_scheduling &&
              replica->group->role == KVSIM_ROLE_DECODE && replica->holders.count > 0));
}

static StartPlan plan_start(Replica *replica, const WaitingPass *pass, Job *job)
{
    const int32_t known = job_known_tokens(job);
    const bool copies = job->stage == STAGE_COPY;
    const int32_t brought =
        MIN(MAX(job->view.swapped_tokens, job->brought_tokens), copies ? known : known - 1);
    StartPlan plan;
    plan.hit = (KvHit){0};
    int32_t hit_tokens = job->held_tokens;
    if (job->view.held_blocks == 0) {
        plan.hit = copies ? transfer_find_hit(replica, job)
                          : kv_find(&replica->kv, job->path, max_hit_blocks(replica, job), brought);
        hit_tokens = plan.hit.tokens;
        job->fork_tokens = hit_tokens + plan.hit.unusable_tokens;
    }
    plan.computed_tokens = MAX(hit_tokens, brought);
    const int32_t wanted = cap_chunk(replica, known - plan.computed_tokens);
    if (copies || (brought > 0 && plan.computed_tokens == known - 1)) {
        plan.tokens = !copies;
    } else {
        plan.tokens = chunk_tokens(replica, pass->batch, job, plan.computed_tokens, wanted);
    }
    plan.new_blocks =
        blocks_to_start(replica, job, &plan, plan.computed_tokens + plan.tokens, false);
    plan.offer = (KvsimOffer){
        .hit_tokens = hit_tokens,
        .needed_blocks = blocks_to_start(replica, job, &plan, known, true) + plan.hit.idle_blocks,
        .available_blocks = kv_available_blocks(&replica->kv, &job->table),
        .passed_over = pass->passed_over,
    };
    plan.offer.fits = fits(replica, job, &plan);
    return plan;
}

/* A job whose KV has been copied here was asked about when its blocks were taken. */
static KvsimVerdict ask_policy(Replica *replica, const Job *job, const KvsimOffer *offer)
{
    const ActiveComponent *component = policy_decider(&replica->policy, KVSIM_ALLOCATION);
    const KvsimAllocation *allocation = component->chosen->component->allocation;
    KvsimVerdict verdict = {.action = KVSIM_START};
    if (allocation->admit != NULL && job->stage != STAGE_COPIED) {
        verdict = allocation->admit(component->state, &job->view, offer);
    }
    if (verdict.action != KVSIM_REFUSE && replica->running.count == 0) {
        verdict.action = KVSIM_START;
    }
    return verdict;
}

static void take_first_blocks(Replica *replica, Job *job, const StartPlan *plan)
{
    if (job->view.held_blocks == 0) {
        kv_attach(&replica->kv, &job->table, plan->hit, plan->computed_tokens);
    }
    kv_grow(&replica->kv, &job->table, plan->computed_tokens + plan->tokens, plan->new_blocks);
    offload_swap_in(replica, job, plan->offer.hit_tokens);
    job->view.computed_tokens = plan->computed_tokens;
    /* With KV for all but the last token from elsewhere, it is just a decode. */
    const int32_t known = job_known_tokens(job);
    job->prefill_end = known - (job->brought_tokens > 0 && plan->computed_tokens == known - 1);
    job->hashed_tokens = job->held_tokens = job->brought_tokens = 0;
    job->stage = job->stage == STAGE_COPIED ? STAGE_WHOLE : job->stage;
}

/* What is there and unusable was not evicted, and what a copy brings is not computed here. */
static void count_reprefill(Replica *replica, const Job *job, const StartPlan *plan)
{
    if (job->warmup || path_shared_blocks(job->path) == 0) {
        return;
    }
    const int32_t block_size = replica->engine->block_size;
    const int32_t present_tokens =
        MAX(plan->computed_tokens, plan->offer.hit_tokens + plan->hit.unusable_tokens);
    replica->tally.reprefilled_tokens +=
        (int64_t)block_size *
        seen_prefixes_lost_blocks(&replica->seen, job->path,
                                  (int32_t)ceil_div(present_tokens, block_size),
                                  max_hit_blocks(replica, job));
}

static void start_job(Replica *replica, WaitingPass *pass, Job *job, const StartPlan *plan,
                      int64_t total_blocks)
{
    job_start_running(replica, job);
    take_first_blocks(replica, job, plan);
    if (job->scheduled_ns < 0) {
        job->scheduled_ns = now_of(replica);
        job->view.cached_tokens = plan->offer.hit_tokens;
    }
    if (job->first_hit.replica < 0) {
        job->first_hit =
            (FirstHit){replica->index, plan->offer.hit_tokens, plan->hit.unusable_tokens};
        offload_count_hit(replica, job);
        count_reprefill(replica, job, plan);
    }
    adapter_join(replica, job->view.adapter);
    job_reserve(replica, job, total_blocks - job->view.held_blocks);
    batch_add(replica, pass->batch, job, plan->tokens);
    if (replica->group->scheduler->started != NULL) {
        replica->group->scheduler->started(replica, pass->batch, job, plan);
    }
    pass->retries = true;
    report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_ADMITTED,
                                         .id = job->view.id,
                                         .tokens = plan->offer.hit_tokens,
                                         .blocks = pool_of(replica)->free_blocks});
    policy_notify(&replica->policy, KVSIM_EVENT_ADMITTED, &job->view);
}

/* With nothing running, only other waiting jobs can be holding the blocks that this one lacks. */
static bool take_from_other_holders(Replica *replica, const Job *job)
{
    bool took = false;
    for (Link *link = replica->holders.first, *next = NULL; link != NULL; link = next) {
        next = link->next;
        Job *holder = OWNER_OF(link, Job, second);
        if (holder != job && holder->state != JOB_LOADING &&
            (holder->stage != STAGE_COPIED || job->stage == STAGE_COPIED)) {
            holder_leave(replica, holder);
            kv_release(&replica->kv, &holder->table, true);
            if (holder->stage == STAGE_COPIED) { /* it computes its prompt here after all */
                holder->stage = STAGE_WHOLE;
                holder->brought_tokens = 0;
            }
            holder->held_tokens = 0;
            took = true;
        }
    }
    return took;
}

static ALWAYS_INLINE StartPlan plan_start_or_make_way(Replica *replica, const WaitingPass *pass,
                                                      Job *job)
{
    const StartPlan plan = plan_start(replica, pass, job);
    if (replica->running.count > 0 || replica->holders.count == 0) {
        return plan;
    }
    const int64_t ahead = ceil_div(replica->engine->lookahead_tokens, replica->engine->block_size);
    const bool lacks =
        !plan.offer.fits || plan.offer.needed_blocks + ahead > plan.offer.available_blocks;
    return lacks && take_from_other_holders(replica, job) ? plan_start(replica, pass, job) : plan;
}

static inline bool rejected_as_too_long(Replica *replica, Job *job)
{
    const KvsimEngine *engine = replica->engine;
    const int32_t known = job_known_tokens(job);
    if (blocks_for(replica, known) > engine->kv_blocks || job->alone_tokens < 0) {
        job_end(replica, job, KVSIM_OUTGREW_POOL, 0);
        return true;
    }
    if (!engine->enable_chunked_prefill && job->view.swapped_tokens + job->brought_tokens == 0 &&
        cap_chunk(replica, known) > engine->max_num_batched_tokens) {
        job_end(replica, job, KVSIM_EXCEEDS_MODEL_LEN, 0);
        return true;
    }
    return false;
}

static void pass_over(WaitingPass *pass, Job *job)
{
    pass->passed_over++;
    if (job->state == JOB_SKIPPED) {
        pass->sides_passed = true;
    } else {
        pass->last_passed = job;
    }
}

static bool lacks_budget(const Replica *replica, const Job *job, const StartPlan *plan)
{
    const int32_t wanted = job_known_tokens(job) - plan->computed_tokens;
    if (job->stage == STAGE_COPY) {
        return false;
    }
    return plan->tokens == 0 || (replica->defers_prefills && wanted > 1) ||
           (!replica->engine->enable_chunked_prefill && plan->tokens < cap_chunk(replica, wanted) &&
            !replica->kv.layout.aligns_chunks);
}

/* Windows free blocks with no event. A job that did not fit needs no fewer than it does now, but
 * for the idle side blocks of its hit. */
static void note_when_to_retry(const Replica *replica, WaitingPass *pass, const Job *job,
                               const StartPlan *plan)
{
    const KvLayout *layout = &replica->kv.layout;
    const bool tests_all =
        replica->engine->scheduler_reserve_full_isl || replica->group->scheduler->has_room != NULL;
    const int64_t sides = kv_max_side_blocks_for(layout, plan->hit.tokens);
    /* Blocks that they cache on the way can also make more of its match usable. */
    const int64_t gain =
        (int64_t)plan->hit.unusable_tokens / replica->engine->block_size * (layout->side_count + 1);
    const int64_t blocks = plan->offer.needed_blocks - sides - gain - job->view.reserved_blocks;
    pass->retry_free_blocks = MIN(pass->retry_free_blocks, tests_all ? blocks : 0);
    pass->retries |= plan->hit.too_fresh;
}

/* Returns whether the pass goes on. */
static bool leave_waiting(Replica *replica, WaitingPass *pass, Job *job, const StartPlan *plan,
                          KvsimAction action)
{
    if (!plan->offer.fits && has_sides(replica)) {
        if (replica->running.count == 0 &&
            replica_active_blocks(replica) == job->view.held_blocks) {
            job_end(replica, job, job->scheduled_ns < 0 ? KVSIM_EXCEEDS_POOL : KVSIM_OUTGREW_POOL,
                    0);
            return true;
        }
        note_when_to_retry(replica, pass, job, plan);
    }
    note_wait(pass, job, plan->offer.fits ? KVSIM_WAIT_POLICY : KVSIM_WAIT_KV_BLOCKS);
    pass_over(pass, job);
    return action == KVSIM_PASS_OVER;
}

/* Returns whether the pass goes on. */
static bool consider(Replica *replica, WaitingPass *pass, Job *job)
{
    const Scheduler *scheduler = replica->group->scheduler;
    StartPlan plan = plan_start_or_make_way(replica, pass, job);
    if (lacks_budget(replica, job, &plan)) {
        note_wait(pass, job, KVSIM_WAIT_TOKEN_BUDGET);
        pass->retries |= replica->group->cuts_chunks || replica->defers_prefills;
        return false;
    }
    if (scheduler->defers != NULL && scheduler->defers(replica, job, &plan)) {
        note_wait(pass, job, KVSIM_WAIT_TOKEN_BUDGET);
        pass_over(pass, job);
        return true;
    }
    replica->policy_moved_blocks = false;
    const KvsimVerdict verdict = ask_policy(replica, job, &plan.offer);
    if (verdict.action == KVSIM_REFUSE) {
        job_end(replica, job, KVSIM_REFUSED, verdict.back_off_ns);
        return true;
    }
    if (replica->policy_moved_blocks) {
        plan = plan_start_or_make_way(replica, pass, job);
        if (lacks_budget(replica, job, &plan)) {
            pass->retries = true;
            return false;
        }
    }
    if (verdict.action != KVSIM_START || !plan.offer.fits) {
        return leave_waiting(replica, pass, job, &plan, verdict.action);
    }
    if (job->stage == STAGE_COPY) {
        transfer_allocate(replica, job, &plan);
    } else if (!offload_start_load(replica, job, plan.hit)) {
        start_job(replica, pass, job, &plan, verdict.total_blocks);
    }
    return true;
}

/* In a pipeline, recent vLLM lets a victim's batches end before it resumes. A prefiller drops
 * their output instead. */
static bool awaits_stale_output(const Replica *replica, const Job *job)
{
    return replica->pipeline != NULL && !replica->group->config.vllm_0_19 &&
           job->stage != STAGE_PREFILL && job->last_batch_end_ns > now_of(replica);
}

static void put_queue_in_order(Replica *replica)
{
    const ActiveComponent *component = policy_decider(&replica->policy, KVSIM_ORDER);
    if (component->chosen->component->order->before_pass != NULL) {
        component->chosen->component->order->before_pass(component->state);
    }
    if (replica->reorder_due) {
        replica->reorder_due = false;
        for (Job *job = queue_after(&replica->queue, NULL); job != NULL;
             job = queue_after(&replica->queue, job)) {
            job_rank(replica, job);
        }
        queue_resort(&replica->queue);
    }
}

static bool has_slot_and_budget(const Replica *replica, WaitingPass *pass)
{
    const KvsimWait wait = replica->running.count >= replica->engine->max_num_seqs
                               ? KVSIM_WAIT_MAX_NUM_SEQS
                           : pass->batch->budget_tokens <= 0 ? KVSIM_WAIT_TOKEN_BUDGET
                                                             : KVSIM_WAIT_NONE;
    note_wait(pass, queue_after(&replica->queue, NULL), wait);
    return wait == KVSIM_WAIT_NONE;
}

static void try_candidates(Replica *replica, WaitingPass *pass)
{
    if (!has_slot_and_budget(replica, pass)) {
        return;
    }
    put_queue_in_order(replica);
    adapters_start_pass(replica, pass->batch);
    do {
        Job *job = next_candidate(replica, pass);
        if (job == NULL || (pass->swapped_only && job->view.swapped_tokens == 0)) {
            return;
        }
        if (!adapter_can_join(replica, job->view.adapter)) {
            queue_remove(&replica->queue, job);
            job_skip(replica, job);
        } else if (awaits_stale_output(replica, job)) {
            job_wait_aside(replica, job, job->last_batch_end_ns, true);
        } else if ((job->stage != STAGE_COPIED || transfer_receive(replica, job)) &&
                   !rejected_as_too_long(replica, job) && !consider(replica, pass, job)) {
            return;
        }
    } while (has_slot_and_budget(replica, pass));
}

/* Where the queue is not in order of arrival, its head may wait for the blocks of a job behind it
 * whose KV has been copied. With nothing running, that would be for ever, so that job goes first.
 */
static void start_a_copied_job(Replica *replica, WaitingPass *pass)
{
    for (Link *link = replica->holders.first; link != NULL; link = link->next) {
        Job *job = OWNER_OF(link, Job, second);
        if (job->stage == STAGE_COPIED && job->state != JOB_LOADING) {
            const int64_t waiting = replica->waiting;
            if (transfer_receive(replica, job) && !rejected_as_too_long(replica, job)) {
                consider(replica, pass, job);
            }
            pass->retries |= replica->waiting < waiting;
            return;
        }
    }
}

static KvsimWait reason_to_wait(const Replica *replica, const WaitingPass *pass)
{
    if (replica->waiting == 0 || pass->wait != KVSIM_WAIT_NONE) {
        return replica->waiting == 0 ? KVSIM_WAIT_NONE : pass->wait;
    }
    if (replica->queue.sides.count > 0) {
        return KVSIM_WAIT_ADAPTER;
    }
    return replica->loading.count > 0 ? KVSIM_WAIT_TRANSFER : KVSIM_WAIT_KV_BLOCKS;
}

void set_wait(Replica *replica, KvsimWait wait, int64_t blocked_id)
{
    if (wait != replica->wait) {
        replica->wait = wait;
        report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_BLOCKED,
                                             .id = wait != KVSIM_WAIT_NONE ? blocked_id : -1,
                                             .blocks = pool_of(replica)->free_blocks,
                                             .wait = wait});
    }
}

void run_waiting_pass(Replica *replica, Batch *batch, bool swapped_only)
{
    WaitingPass pass = {.batch = batch,
                        .swapped_only = swapped_only,
                        .blocked_id = -1,
                        .retry_free_blocks = INT64_MAX};
    if (replica->waiting > 0) {
        try_candidates(replica, &pass);
        if (replica->running.count == 0 && pass.wait != KVSIM_WAIT_NONE) {
            start_a_copied_job(replica, &pass);
        }
    }
    replica->queue_changed = pass.retries;
    replica->retry_free_blocks = pass.retry_free_blocks;
    set_wait(replica, reason_to_wait(replica, &pass), pass.blocked_id);
}
