/* One request in the reference simulator: its blocks, its arrival and its end. */
#include "sim/base/hash.h"
#include "tests/reference/reference_rules.h"

/* ---- Blocks ---- */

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

void reference_allocate(PlainReplica *replica, PlainRequest *request, int32_t tokens)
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

void reference_release(PlainReplica *replica, PlainRequest *request)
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

void reference_end_request(PlainReplica *replica, PlainRequest *request, KvsimEnd end)
{
    reference_release(replica, request);
    PLAIN_REMOVE(&replica->running, request);
    PLAIN_REMOVE(&replica->waiting, request);
    request->ended = true;
    request->outcome->end = end;
    request->outcome->finish_ns = replica->run->now_ns;
}

static bool waits_behind(const PlainReplica *replica, const PlainRequest *request,
                         const PlainRequest *other)
{
    if (replica->engine->priority_scheduling) {
        return more_urgent(other, request);
    }
    return request->outcome->preemptions == 0 || other->passed_over;
}

void reference_enqueue(PlainReplica *replica, PlainRequest *request)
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
        reference_end_request(replica, request, KVSIM_EXCEEDS_MODEL_LEN);
    } else if (exceeds_pool(replica, request->known)) {
        reference_end_request(replica, request, KVSIM_EXCEEDS_POOL);
    } else {
        reference_enqueue(replica, request);
        replica->wants_batch |= replica->batch_count == 0;
    }
}
