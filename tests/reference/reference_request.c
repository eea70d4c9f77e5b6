/* One request in the reference simulator: its arrival and its end. */
#include "tests/reference/reference_rules.h"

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
    reference_kv_prepare(replica, request);
}

void reference_replica_receive(PlainReplica *replica, PlainRequest *request)
{
    const KvsimEngine *engine = replica->engine;
    prepare(replica, request);
    if ((engine->max_model_len > 0 && request->known >= engine->max_model_len) ||
        exceeds_step(replica, request->known, engine->max_num_batched_tokens)) {
        reference_end_request(replica, request, KVSIM_EXCEEDS_MODEL_LEN);
    } else if (reference_kv_exceeds_pool(replica, request)) {
        reference_end_request(replica, request, KVSIM_EXCEEDS_POOL);
    } else {
        reference_enqueue(replica, request);
        replica->wants_batch |= replica->batch_count == 0;
    }
}
