/* The end of a step: tokens come out, and jobs that have all theirs finish. */
#include "sim/engine/fastpath/steady_decode.h"
#include "sim/engine/offload.h"
#include "sim/engine/transfer.h"

/* Drafts are accepted one after another until the first is rejected. The KV of the rest is void. */
static int32_t verify_drafts(Replica *replica, Job *job, int32_t drafts)
{
    int32_t accepted = 0;
    while (accepted < drafts &&
           gsl_rng_uniform(replica->drafts) < replica->engine->acceptance_rate) {
        accepted++;
    }
    job->view.computed_tokens -= drafts - accepted;
    replica->tally.accepted_draft_tokens += accepted;
    replica->tally.rejected_draft_tokens += drafts - accepted;
    return accepted;
}

void note_first_token(Replica *replica, Job *job, Instant time)
{
    job->first_token_ns = time.ns;
    job->last_token = time;
    report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_FIRST_TOKEN, .id = job->view.id});
    if (replica->world->first_token != NULL) {
        replica->world->first_token(replica->world, job);
    }
}

static void note_token_time(Replica *replica, Job *job)
{
    if (job->first_token_ns < 0) {
        note_first_token(replica, job, replica->clock);
    } else if (!job->warmup) {
        histogram_add(replica->world->recorder.itl_ps, ps_between(job->last_token, replica->clock),
                      1);
    }
    job->last_token = replica->clock;
}

/* A job that was preempted with a token in flight still gets it. */
static void emit(Replica *replica, const BatchEntry *entry)
{
    Job *job = entry->job;
    const int32_t known = job_known_tokens(job);
    const int32_t accepted = entry->drafts > 0 ? verify_drafts(replica, job, entry->drafts) : 0;
    const int32_t tokens = MIN(1 + accepted, job->output_tokens - job->view.generated_tokens);
    job->in_flight--;
    job->view.generated_tokens += tokens;
    replica->tally.output_tokens += tokens;
    replica->preemptions_since_token = 0;
    note_token_time(replica, job);
    if (!job->view.running) {
        replica->waiting_blocks += blocks_for(replica, known + tokens) - blocks_for(replica, known);
    } else if (job_is_prefilling(job)) { /* it has resumed already, further up a pipeline */
        job->prefill_end += tokens;
    } else if (entry->prefill) {
        offload_write(replica, job);
    }
}

/* Returns whether the entry needs nothing more. */
static bool watch_prefill(Replica *replica, const BatchEntry *entry)
{
    Job *job = entry->job;
    if (entry->emits && job->view.running && replica->group->scheduler->publishes_results) {
        job_publish(replica, job, MIN(job->prefill_end, job->view.computed_tokens));
        replica->queue_changed = true;
    }
    if (job->stage == STAGE_PREFILL) {
        transfer_chunk_done(replica, job, entry);
        return true;
    }
    return false;
}

static void add_in_admission_order(Replica *replica, Job *job)
{
    VECTOR_PUSH(replica->arena, &replica->finishing, job);
    Job **jobs = replica->finishing.items;
    size_t index = replica->finishing.count - 1;
    for (; index > 0 && jobs[index - 1]->admitted_order > job->admitted_order; index--) {
        jobs[index] = jobs[index - 1];
    }
    jobs[index] = job;
}

ALWAYS_INLINE void process_outputs(Replica *replica, Batch *batch)
{
    SteadyDecode *steady = &replica->steady;
    steady->emitted++;
    replica->tally.output_tokens += steady->jobs;
    if (steady->measured_jobs > 0) {
        histogram_add(replica->world->recorder.itl_ps, batch->time.time_ps, steady->measured_jobs);
    }
    replica->finishing.count = 0;
    for (size_t i = 0; i < batch->entries.count; i++) {
        const BatchEntry *entry = &batch->entries.items[i];
        Job *job = entry->job;
        if (job == NULL ||
            (entry->prefill && replica->group->watches_prefills && watch_prefill(replica, entry)) ||
            !entry->emits) {
            continue;
        }
        emit(replica, entry);
        if (job->view.generated_tokens == job->output_tokens) {
            add_in_admission_order(replica, job);
        } else if (job->state == JOB_STEPPED && replica->group->decodes_steadily) {
            steady_join(replica, job);
        }
    }
    for (size_t i = 0; i < replica->finishing.count; i++) {
        job_end(replica, replica->finishing.items[i], KVSIM_COMPLETED, 0);
    }
}
