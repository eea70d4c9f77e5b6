#include "sim/engine/transfer.h"

#include "sim/engine/lockstep.h"

int32_t transfer_prompt_tokens(const EngineGroup *decoders, int32_t prompt_tokens)
{
    const bool stops_short =
        decoders->layout.has_state && !decoders->scheduler->prefiller_gives_token;
    return MAX(prompt_tokens - stops_short, 1);
}

/* vLLM 0.19 counts the last output token, which has no KV. */
void transfer_free_passed(Replica *replica, Job *job)
{
    const KvsimConfig *config = &replica->group->config;
    if (job->table.sides != NULL && config->scheduler == KVSIM_SCHEDULER_VLLM) {
        kv_free_passed(&replica->kv, &job->table, job_known_tokens(job) - !config->vllm_0_19,
                       job_hashed_tokens(job));
    }
}

/* ---- The prefiller ---- */

/* A job that was preempted with its last chunk in flight has lost its blocks, and starts again. */
void transfer_chunk_done(Replica *replica, Job *job, const BatchEntry *entry)
{
    job->in_flight -= entry->emits;
    if (!job->view.running) {
        return;
    }
    if (entry->emits && job->in_flight == 0 && !job_is_prefilling(job)) {
        job->view.generated_tokens = 1;
        replica->preemptions_since_token = 0;
        job_stop_running(replica, job, true);
        transfer_free_passed(replica, job);
        job->state = JOB_EXPORTED;
        list_append(&replica->exported, &job->place);
        replica->queue_changed = true;
    }
    replica->world->chunk_prefilled(replica->world, job, entry->tokens);
}

void release_all_read_jobs(Replica *replica)
{
    while (replica->read.first != NULL) {
        job_end(replica, OWNER_OF(replica->read.first, Job, place), KVSIM_COMPLETED, 0);
    }
}

/* It polls as each step ends. With no batch it polls at once, though vLLM 0.19 only while it has
 * requests. */
static bool polls_now(const Replica *replica)
{
    const Lockstep *lockstep = replica->lockstep;
    if (lockstep != NULL
            ? lockstep_is_between_steps(lockstep)
            : heap_holds(&replica->form.link) && replica->clock.ns == now_of(replica)) {
        return true;
    }
    const bool stepping =
        lockstep != NULL ? lockstep_is_stepping(lockstep) : batch_exists(replica->current);
    return !stepping && !replica->group->config.vllm_0_19;
}

void transfer_was_read(Replica *prefiller, Job *job)
{
    const BlockUsage before = replica_begin_change(prefiller);
    list_remove(&prefiller->exported, &job->place);
    list_append(&prefiller->read, &job->place);
    job->state = JOB_READ;
    if (polls_now(prefiller)) {
        release_all_read_jobs(prefiller);
    } else if (prefiller->waiting + prefiller->running.count > 0 ||
               (prefiller->lockstep != NULL && lockstep_is_stepping(prefiller->lockstep))) {
        prefiller->queue_changed = true;
    }
    replica_end_change(prefiller, before);
}

/* ---- The decoder ---- */

static bool runs_recent_vllm(const Replica *replica)
{
    const KvsimConfig *config = &replica->group->config;
    return config->scheduler == KVSIM_SCHEDULER_VLLM && !config->vllm_0_19;
}

/* A copy always brings the states, so recent vLLM needs none of its own to use its attention KV. */
KvHit transfer_find_hit(Replica *replica, const Job *job)
{
    KvManager *kv = &replica->kv;
    const KvHit hit = kv_find(kv, job->path, max_hit_blocks(replica, job), job->brought_tokens);
    bool uses_all = hit.unusable_tokens > 0 && runs_recent_vllm(replica) &&
                    hit.tokens + hit.unusable_tokens < job->brought_tokens;
    for (int32_t i = 0; i < kv->layout.side_count; i++) {
        uses_all &= kv->layout.sides[i].type == KVSIM_KV_STATE;
    }
    return uses_all ? kv_find_primary(kv, job->path, max_hit_blocks(replica, job)) : hit;
}

int64_t transfer_blocks_to_spare(const Replica *replica)
{
    if (!runs_recent_vllm(replica)) {
        return 0;
    }
    int64_t blocks = 0;
    for (const Link *link = replica->stepped.first; link != NULL; link = link->next) {
        const Job *job = OWNER_OF(link, Job, second);
        if (job_is_prefilling(job)) {
            blocks += kv_blocks_to_prefill(&replica->kv, &job->table, job_known_tokens(job));
        }
    }
    for (const Link *link = replica->holders.first; replica->kv.layout.has_state && link != NULL;
         link = link->next) {
        const Job *job = OWNER_OF(link, Job, second);
        if (job->stage == STAGE_COPIED) { /* its last prompt token may start a block */
            blocks += kv_blocks_to_prefill(&replica->kv, &job->table, job_known_tokens(job));
        }
    }
    return blocks;
}

/* The new blocks cannot be hit until the copy has ended. */
void transfer_allocate(Replica *replica, Job *job, const StartPlan *plan)
{
    holder_leave(replica, job);
    kv_attach(&replica->kv, &job->table, plan->hit, job->brought_tokens);
    const int64_t held_blocks = job->view.held_blocks;
    kv_grow(&replica->kv, &job->table, job->brought_tokens, plan->new_blocks);
    holder_enter(replica, job);
    job->stage = STAGE_COPIED;
    job->view.cached_tokens = plan->hit.tokens;
    report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_LOADING,
                                         .id = job->view.id,
                                         .tokens = job->brought_tokens - plan->hit.tokens});
    const int64_t fixed_blocks = has_sides(replica) ? replica->kv.layout.fixed_blocks : 0;
    const int64_t end_ns = replica->world->copy_allocated(
        replica->world, job, job->view.held_blocks - held_blocks + fixed_blocks);
    job_wait_aside(replica, job, end_ns, true);
}

void transfer_ends_at(Replica *decoder, Job *job, int64_t end_ns)
{
    const BlockUsage before = replica_begin_change(decoder);
    heap_set(decoder->arena, &decoder->loading, &job->heap, (HeapKey){end_ns, job->view.order});
    replica_end_change(decoder, before);
}

bool transfer_receive(Replica *replica, Job *job)
{
    if (job->held_tokens > 0) {
        return true;
    }
    job_publish(replica, job, job->brought_tokens);
    if (replica->group->scheduler->prefiller_gives_token) {
        const int32_t known = job_known_tokens(job);
        replica->waiting_blocks += blocks_for(replica, known + 1) - blocks_for(replica, known);
        job->view.generated_tokens = 1;
        replica->tally.output_tokens++;
        note_first_token(replica, job, (Instant){now_of(replica), 0});
    }
    job->held_tokens = job->brought_tokens = MIN(job->brought_tokens, job_known_tokens(job) - 1);
    if (job->view.generated_tokens == job->output_tokens) {
        job_end(replica, job, KVSIM_COMPLETED, 0);
        return false;
    }
    return true;
}
