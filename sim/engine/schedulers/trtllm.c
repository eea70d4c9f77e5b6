/* TensorRT-LLM: decodes and prefill chunks share a token budget, as in vLLM. A prompt takes all its
 * blocks when it starts. By default it starts only if every request can then reach its longest
 * output, so that none is ever paused. */
#include "sim/engine/fastpath/steady_decode.h"

typedef struct {
    int64_t longest_blocks; /* of any request so far, which spares walking a batch with room */
} Trtllm;

/* Every chunk but a prompt's last is whole blocks. */
static int32_t cut_chunk(const Replica *replica, const Batch *batch, int32_t tokens,
                         int32_t wanted_tokens)
{
    (void)batch;
    return tokens < wanted_tokens ? tokens - tokens % replica->engine->block_size : tokens;
}

static int64_t final_blocks(const Replica *replica, const Job *job)
{
    const KvsimEngine *engine = replica->engine;
    return blocks_for(replica, job->view.prompt_tokens + job->token_limit - 1 +
                                   engine->num_speculative_tokens + engine->lookahead_tokens);
}

static int64_t blocks_to_finish(const Replica *replica, const Job *job)
{
    return MAX(final_blocks(replica, job) - job->view.held_blocks - job->view.reserved_blocks, 0);
}

static bool has_room(Replica *replica, const Job *job, const StartPlan *plan)
{
    if (replica->group->config.trtllm_capacity_policy == KVSIM_MAX_UTILIZATION ||
        job->stage == STAGE_COPIED || replica->running.count + replica->holders.count == 0) {
        return true;
    }
    Trtllm *trtllm = replica->scheduler_state;
    const int64_t blocks = final_blocks(replica, job);
    trtllm->longest_blocks = MAX(trtllm->longest_blocks, blocks);
    int64_t room = plan->offer.available_blocks - plan->offer.needed_blocks -
                   MAX(blocks - blocks_for(replica, job_known_tokens(job)), 0);
    if (room >= (replica->running.count + replica->holders.count) * trtllm->longest_blocks) {
        return true;
    }
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        steady_refresh(replica, OWNER_OF(link, Job, place));
        room -= blocks_to_finish(replica, OWNER_OF(link, Job, place));
    }
    for (const Link *link = replica->holders.first; link != NULL; link = link->next) {
        const Job *holder = OWNER_OF(link, Job, second);
        room -= holder->stage == STAGE_COPIED ? blocks_to_finish(replica, holder) : 0;
    }
    return room >= 0 || (replica->running.count == 0 && replica->loading.count == 0);
}

/* It waits for another prefill that is computing its next block, so as to reuse that. */
static bool defers(const Replica *replica, const Job *job, const StartPlan *plan)
{
    const KvLayout *layout = &replica->kv.layout;
    const int32_t block = (plan->hit.tokens + plan->hit.unusable_tokens) / layout->block_size;
    if (!layout->caches || job->stage >= STAGE_COPY || job->view.held_blocks > 0 ||
        block >= MIN(path_shared_blocks(job->path), max_hit_blocks(replica, job))) {
        return false;
    }
    for (const Link *link = replica->stepped.first; link != NULL; link = link->next) {
        const Job *other = OWNER_OF(link, Job, second);
        if (other->table.published_blocks <= block && block < other->view.prompt.blocks &&
            path_block_name(other->path, block) == path_block_name(job->path, block)) {
            return true;
        }
    }
    return false;
}

static void started(Replica *replica, Batch *batch, Job *job, const StartPlan *plan)
{
    (void)batch, (void)plan;
    const int64_t rest = blocks_for(replica, job_known_tokens(job)) - job->view.held_blocks;
    job_reserve(replica, job, MAX(rest, job->view.reserved_blocks));
}

const Scheduler scheduler_trtllm = {
    .fill_batch = fill_mixed_batch,
    .cut_chunk = cut_chunk,
    .has_room = has_room,
    .defers = defers,
    .started = started,
    .state_bytes = sizeof(Trtllm),
    .publishes_results = true,
    .wastes_last_decode = true,
    .idle_check_steps = 1,
    .prefiller_gives_token = true,
};
