/* The reference simulator's steps: how long each takes, and what comes out at its end. */
#include "sim/timing/step_time.h"
#include "tests/reference/reference_rules.h"

enum {
    LONG_STEADY_STEPS = 32
};

static int64_t held_blocks(const PlainReplica *replica)
{
    return replica->engine->kv_blocks - free_blocks(replica);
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

static void watch_for_steady_decode(PlainReplica *replica, const StepShape *shape)
{
    const bool steady = shape->prefill_tokens == 0 && replica->run->config->step.kv_read_s > 0 &&
                        shape->context_tokens == replica->last_context_tokens + shape->sequences;
    replica->steady_steps = steady ? replica->steady_steps + 1 : 0;
    replica->last_context_tokens = shape->context_tokens;
    count(replica, CORNER_LONG_STEADY_DECODE, replica->steady_steps == LONG_STEADY_STEPS);
}

static void launch_batch(PlainReplica *replica)
{
    PlainRun *run = replica->run;
    PlainBatch *batch = &replica->batches[replica->batch_count++];
    batch->emitting.count = batch->chunks.count = 0;
    StepShape shape = {0};
    for (size_t i = 0; i < replica->running.count; i++) {
        PlainRequest *request = replica->running.items[i];
        if (request->scheduled == 0) {
            continue;
        }
        add_to_shape(&shape, request);
        const PlainChunk chunk = {request, request->scheduled};
        VECTOR_PUSH(run->arena, &batch->chunks, chunk);
        request->unfinished_tokens += chunk.tokens;
        for (; request->scheduled > 0; request->scheduled--) {
            run->totals->recomputed_tokens += request->computed++ < request->max_computed;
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
    watch_for_steady_decode(replica, &shape);
}

void reference_replica_schedule(PlainReplica *replica)
{
    PlainRun *run = replica->run;
    const KvsimEngine *engine = replica->engine;
    const int32_t max_in_flight = engine->async_scheduling && !engine->prefill_first ? 2 : 1;
    replica->wants_batch = false;
    while (replica->batch_count < max_in_flight) {
        const bool preempted = reference_form_batch(replica);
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
        count(replica, CORNER_FINISHED_IN_QUEUE, request->computed == 0);
        reference_end_request(replica, request, KVSIM_COMPLETED);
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
    for (size_t i = 0; i < batch.chunks.count; i++) {
        batch.chunks.items[i].request->unfinished_tokens -= batch.chunks.items[i].tokens;
    }
    for (size_t i = 0; i < batch.emitting.count; i++) {
        PlainRequest *request = batch.emitting.items[i];
        count(replica, CORNER_WASTED_DECODE, request->ended);
        if (!request->ended) {
            emit_token(replica, request, batch.end_ps);
        }
    }
}
