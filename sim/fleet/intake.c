#include <inttypes.h>

#include "sim/engine/config.h"
#include "sim/fleet/fleet.h"

static Request *make_request(Fleet *fleet, const KvsimRequest *read)
{
    Intake *intake = &fleet->intake;
    const int64_t row = intake->rows++;
    fleet->open_requests++;
    return request_create(&intake->requests, fleet, read, row,
                          path_create(&intake->paths, read, row));
}

static bool check_order(const KvsimRequest *read, const Request *before, KvsimError *error)
{
    if (read->follows) {
        return before != NULL || FAIL(error, "the first request cannot follow another");
    }
    return before == NULL || read->arrival_ns >= before->job.view.arrival_ns ||
           FAIL(error, "request %" PRId64 " arrives before the one before it", read->id);
}

/* Reads the followers of `leader`, and returns the request after them, or NULL. */
static Request *read_past(Fleet *fleet, Request *leader)
{
    const KvsimSource *source = &fleet->intake.source;
    World *world = &fleet->world;
    for (Request *last = leader;;) {
        KvsimRequest read = fleet->intake.blank;
        const KvsimNext next = source->next(source->context, &read, world->error);
        if (next == KVSIM_NEXT_END) {
            return NULL;
        }
        if (next != KVSIM_NEXT_REQUEST || !request_check(&read, world->error) ||
            !check_order(&read, leader, world->error)) {
            world->failed = true;
            return NULL;
        }
        Request *request = make_request(fleet, &read);
        if (!read.follows || last == NULL) {
            return request;
        }
        last = last->follower = request;
    }
}

static void schedule_next(Fleet *fleet)
{
    Intake *intake = &fleet->intake;
    intake->newest = intake->ahead;
    if (intake->newest != NULL) {
        intake->ahead = read_past(fleet, intake->newest);
        attempt_schedule(intake->newest, intake->newest->job.view.arrival_ns);
    }
}

void intake_start(Fleet *fleet, const KvsimSource *source)
{
    Intake *intake = &fleet->intake;
    World *world = &fleet->world;
    intake->source = *source;
    intake->blank = (KvsimRequest){.replica = -1};
    intake->requests = request_slab(world);
    path_maker_init(&intake->paths, world->arena, world->groups->layout.block_size);
    if (!future_read(world->future, source, world->error)) {
        world->failed = true;
        return;
    }
    intake->ahead = read_past(fleet, NULL);
    intake->first_arrival_ns = intake->ahead != NULL ? intake->ahead->job.view.arrival_ns : 0;
    schedule_next(fleet);
}

/* Followers come when they are served, so they thin out as any run ends. They are the offered load
 * only in a closed loop, which has nothing else. */
bool intake_advance(Fleet *fleet, Request *arrived)
{
    future_arrive(fleet->world.future, arrived->row);
    Intake *intake = &fleet->intake;
    intake->arrived++;
    if (arrived == intake->newest) {
        schedule_next(fleet);
        if (intake->newest != NULL) {
            arrived->job.warmup |= fleet->world.config.steady_state;
            return false;
        }
        intake->closed_loop = fleet->open_requests == intake->rows;
        return true;
    }
    arrived->job.warmup |= fleet->world.config.steady_state && intake->newest != NULL;
    return intake->closed_loop && intake->arrived == intake->rows;
}

bool intake_pauses_next(const Intake *intake)
{
    const int64_t arrival_ns = intake->newest->job.view.arrival_ns;
    return intake->ahead != NULL &&
           gap_is_idle(intake->ahead->job.view.arrival_ns - arrival_ns,
                       arrival_ns - intake->first_arrival_ns, (int64_t)intake->ahead->row);
}

void intake_retire(Fleet *fleet, Request *request)
{
    Intake *intake = &fleet->intake;
    if (request->follower != NULL && !intake->stopped) {
        attempt_schedule(request->follower, fleet_now(fleet) + request->follower->think_ns);
    } else if (fleet->world.config.steady_state && intake->newest == NULL && !intake->stopped) {
        intake->stopped = true;
        fleet->open_requests -= intake->rows - intake->arrived;
    }
    request_free(&intake->requests, request);
    fleet->open_requests--;
}
