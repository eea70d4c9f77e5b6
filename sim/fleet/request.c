#include "sim/fleet/request.h"

Request *request_create(Slab *slab, Fleet *fleet, const KvsimRequest *read, int64_t row, Path *path)
{
    Request *request = slab_take(slab);
    request->fleet = fleet;
    request->event = (Event){0};
    request->follower = NULL;
    request->handoff = NULL;
    request->row = row;
    request->think_ns = read->think_ns;
    request->recorded_replica = read->replica;
    request->state = REQUEST_NEW;
    request->attempt = 0;
    request->earlier_preemptions = 0;
    request->prefill_tokens = 0;
    request->has_observed = read->has_observed;
    request->observed = read->observed;
    request->job.path = path;
    request->job.output_tokens = read->output_tokens;
    request->job.warmup = read->warmup;
    request->job.first_hit = (FirstHit){.replica = -1};
    request->job.view = (KvsimJob){
        .id = read->id,
        .arrival_ns = read->arrival_ns,
        .session = read->session,
        .adapter = read->adapter,
        .priority = read->priority,
        .prompt_tokens = read->prompt_tokens,
        .max_tokens = read->max_tokens,
    };
    return request;
}
