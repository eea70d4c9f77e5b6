/* The waiting pass: jobs start from the head of the queue while budget, slots and blocks last. */
#include "sim/engine/adapters.h"
#include "sim/engine/offload.h"

typedef struct {
    Batch *batch;
    bool swapped_only;
    Job *last_passed; /* at the front of the queue */
    int32_t passed_over;
    bool sides_passed;
    int32_t admitted;
    KvsimWait wait; /* why the first job that stays behind does */
    int64_t blocked_id;
} Pass;

/* What starting a job now would take. */
typedef struct {
    Match hit;
    int32_t computed_tokens; /* that it would start with */
    int32_t tokens;          /* that it would get */
    int64_t new_blocks;      /* for those */
    KvsimOffer offer;
} Start;

static void note_wait(Pass *pass, const Job *job, KvsimWait wait)
{
    if (pass->wait == KVSIM_WAIT_NONE) {
        pass->wait = wait;
        pass->blocked_id = job != NULL ? job->view.id : -1;
    }
}

/* Skipped jobs go first, or by their rank under priority scheduling. */
static Job *next_candidate(Replica *replica, const Pass *pass)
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

/* Hit blocks that are idle come out of the free ones, like new blocks. With
 * `scheduler_reserve_full_isl` all the known tokens must fit, though only a chunk is allocated. */
static Start plan_start(Replica *replica, const Pass *pass, Job *job)
{
    const int32_t known = job_known_tokens(job);
    Start start;
    start.hit = (Match){0};
    if (job->view.held_blocks == 0) {
        start.hit =
            pool_match(pool_of(replica), job->path, most_hit_blocks(replica, job), KVSIM_NEVER);
    }
    const int64_t have_blocks = job->view.held_blocks + start.hit.blocks;
    const int32_t hit_tokens = (int32_t)have_blocks * replica->engine->block_size;
    start.computed_tokens = MAX(hit_tokens, MIN(job->view.swapped_tokens, known - 1));
    const int32_t wanted = cap_chunk(replica, known - start.computed_tokens);
    start.tokens = (int32_t)MIN(wanted, pass->batch->budget_tokens);
    start.new_blocks = blocks_for(replica, start.computed_tokens + start.tokens) - have_blocks;
    const int64_t all_blocks = blocks_for(replica, known) - have_blocks;
    const int64_t tested =
        replica->engine->scheduler_reserve_full_isl ? all_blocks : start.new_blocks;
    const int64_t available = job_available_blocks(replica, job);
    start.offer = (KvsimOffer){
        .fits = tested + start.hit.idle_blocks + watermark_blocks(replica) <= available,
        .hit_tokens = hit_tokens,
        .needed_blocks = all_blocks + start.hit.idle_blocks,
        .available_blocks = available,
        .passed_over = pass->passed_over,
    };
    return start;
}

static KvsimVerdict ask_policy(Replica *replica, const Job *job, const KvsimOffer *offer)
{
    const ActivePart *part = policy_decider(&replica->policy, KVSIM_ALLOCATION);
    const KvsimAllocation *allocation = part->chosen->part->allocation;
    KvsimVerdict verdict = {.action = KVSIM_START};
    if (allocation->admit != NULL) {
        verdict = allocation->admit(part->state, &job->view, offer);
    }
    if (verdict.action != KVSIM_REFUSE && replica->running.count == 0) {
        verdict.action = KVSIM_START;
    }
    return verdict;
}

static void start_job(Replica *replica, Pass *pass, Job *job, const Start *start,
                      int64_t total_blocks)
{
    job_start_running(replica, job);
    job_pin_hit(replica, job, start->hit);
    job_take_blocks(replica, job, start->new_blocks);
    offload_swap_in(replica, job, start->offer.hit_tokens);
    job->view.computed_tokens = start->computed_tokens;
    job->prefill_end = job_known_tokens(job);
    job->hashed_tokens = 0;
    if (job->scheduled_ns < 0) {
        job->scheduled_ns = now_of(replica);
        job->view.cached_tokens = start->offer.hit_tokens;
    }
    if (job->first_hit.replica < 0) {
        job->first_hit = (FirstHit){replica->index, start->offer.hit_tokens};
        offload_count_hit(replica, job);
    }
    adapter_join(replica, job->view.adapter);
    job_reserve(replica, job, total_blocks - job->view.held_blocks);
    batch_add(replica, pass->batch, job, start->tokens);
    pass->admitted++;
    report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_ADMITTED,
                                         .id = job->view.id,
                                         .tokens = start->offer.hit_tokens,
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
        if (holder != job && holder->state != JOB_LOADING) {
            holder_leave(replica, holder);
            job_release_blocks(replica, holder);
            took = true;
        }
    }
    return took;
}

static Start plan_start_or_make_way(Replica *replica, const Pass *pass, Job *job)
{
    const Start start = plan_start(replica, pass, job);
    const int64_t ahead = ceil_div(replica->engine->lookahead_tokens, replica->engine->block_size);
    const bool lacks =
        !start.offer.fits || start.offer.needed_blocks + ahead > start.offer.available_blocks;
    return lacks && replica->running.count == 0 && take_from_other_holders(replica, job)
               ? plan_start(replica, pass, job)
               : start;
}

static bool rejected_as_too_long(Replica *replica, Job *job)
{
    const KvsimEngine *engine = replica->engine;
    const int32_t known = job_known_tokens(job);
    if (blocks_for(replica, known) > engine->kv_blocks) {
        job_end(replica, job, KVSIM_OUTGREW_POOL, 0);
        return true;
    }
    if (!engine->enable_chunked_prefill && job->view.swapped_tokens == 0 &&
        cap_chunk(replica, known) > engine->max_num_batched_tokens) {
        job_end(replica, job, KVSIM_EXCEEDS_MODEL_LEN, 0);
        return true;
    }
    return false;
}

static void pass_over(Pass *pass, Job *job)
{
    pass->passed_over++;
    if (job->state == JOB_SKIPPED) {
        pass->sides_passed = true;
    } else {
        pass->last_passed = job;
    }
}

/* Returns whether the pass goes on. */
static bool consider(Replica *replica, Pass *pass, Job *job)
{
    Start start = plan_start_or_make_way(replica, pass, job);
    if (!replica->engine->enable_chunked_prefill &&
        start.tokens < cap_chunk(replica, job_known_tokens(job) - start.computed_tokens)) {
        note_wait(pass, job, KVSIM_WAIT_TOKEN_BUDGET);
        return false;
    }
    replica->policy_moved_blocks = false;
    const KvsimVerdict verdict = ask_policy(replica, job, &start.offer);
    if (verdict.action == KVSIM_REFUSE) {
        job_end(replica, job, KVSIM_REFUSED, verdict.back_off_ns);
        return true;
    }
    if (replica->policy_moved_blocks) {
        start = plan_start_or_make_way(replica, pass, job);
    }
    if (verdict.action == KVSIM_START && start.offer.fits) {
        if (!offload_start_load(replica, job, start.hit)) {
            start_job(replica, pass, job, &start, verdict.total_blocks);
        }
        return true;
    }
    note_wait(pass, job, start.offer.fits ? KVSIM_WAIT_POLICY : KVSIM_WAIT_KV_BLOCKS);
    pass_over(pass, job);
    return verdict.action == KVSIM_PASS_OVER;
}

static void put_queue_in_order(Replica *replica)
{
    const ActivePart *part = policy_decider(&replica->policy, KVSIM_ORDER);
    if (part->chosen->part->order->before_pass != NULL) {
        part->chosen->part->order->before_pass(part->state);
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

static bool has_room(const Replica *replica, Pass *pass)
{
    const KvsimWait wait = replica->running.count >= replica->engine->max_num_seqs
                               ? KVSIM_WAIT_MAX_NUM_SEQS
                           : pass->batch->budget_tokens <= 0 ? KVSIM_WAIT_TOKEN_BUDGET
                                                             : KVSIM_WAIT_NONE;
    note_wait(pass, queue_after(&replica->queue, NULL), wait);
    return wait == KVSIM_WAIT_NONE;
}

static void try_candidates(Replica *replica, Pass *pass)
{
    if (!has_room(replica, pass)) {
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
        } else if (!rejected_as_too_long(replica, job) && !consider(replica, pass, job)) {
            return;
        }
    } while (has_room(replica, pass));
}

static KvsimWait reason_to_wait(const Replica *replica, const Pass *pass)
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
    Pass pass = {.batch = batch, .swapped_only = swapped_only, .blocked_id = -1};
    if (replica->waiting > 0) {
        try_candidates(replica, &pass);
    }
    replica->queue_changed = pass.admitted > 0;
    set_wait(replica, reason_to_wait(replica, &pass), pass.blocked_id);
}
