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
    KvsimJob *view = &request->job.view; /* the rest is cleared for each attempt */
    view->id = read->id;
    view->arrival_ns = read->arrival_ns;
    view->session = read->session;
    view->adapter = read->adapter;
    view->priority = read->priority;
    view->prompt_tokens = read->prompt_tokens;
    view->max_tokens = read->max_tokens;
    view->generated_tokens = 0;
    return request;
}
