#include "traces/transforms/retime.h"

#include <math.h>

#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "sim/base/map.h"

/* ---- Rate scale ---- */

typedef struct {
    KvsimSource input;
    double scale;
} Scaler;

int64_t scaled_time_ns(int64_t time_ns, double scale)
{
    const double scaled_ns = round((double)time_ns / scale);
    return scaled_ns < (double)KVSIM_MAX_TIME_NS ? (int64_t)scaled_ns : KVSIM_MAX_TIME_NS;
}

static KvsimNext next_scaled(void *context, KvsimRequest *request, KvsimError *error)
{
    const Scaler *scaler = context;
    const KvsimNext next = source_next(&scaler->input, request, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    request->arrival_ns = scaled_time_ns(request->arrival_ns, scaler->scale);
    request->think_ns = scaled_time_ns(request->think_ns, scaler->scale);
    if (MAX(request->arrival_ns, request->think_ns) == KVSIM_MAX_TIME_NS) {
        error_set(error, KVSIM_BAD_INPUT, "--rate-scale %g stretches the trace past a century",
                  scaler->scale);
        return KVSIM_NEXT_ERROR;
    }
    return next;
}

KvsimSource with_rate_scale(Arena *arena, KvsimSource input, double scale)
{
    Scaler *scaler = ARENA_NEW(arena, Scaler);
    *scaler = (Scaler){input, scale};
    return (KvsimSource){.context = scaler, .next = next_scaled};
}

/* ---- New arrivals ---- */

typedef struct {
    KvsimSource input;
    ArrivalClock *clock;
    int64_t shift_ns; /* of the chain being read */
} Retimer;

static KvsimNext next_retimed(void *context, KvsimRequest *request, KvsimError *error)
{
    Retimer *retimer = context;
    KvsimNext next = source_next(&retimer->input, request, error);
    if (next == KVSIM_NEXT_REQUEST && !request->follows) {
        int64_t arrival_ns = 0;
        next = arrival_clock_next(retimer->clock, &arrival_ns, error);
        retimer->shift_ns = arrival_ns - request->arrival_ns;
    }
    if (next == KVSIM_NEXT_REQUEST) {
        request->arrival_ns = time_after(request->arrival_ns, retimer->shift_ns);
    }
    return next;
}

KvsimSource with_arrivals(Arena *arena, KvsimSource input, const Arrivals *arrivals,
                          gsl_rng *random)
{
    Retimer *retimer = ARENA_NEW(arena, Retimer);
    retimer->input = input;
    retimer->clock = arrival_clock_create(arena, arrivals, INFINITY, random);
    return (KvsimSource){.context = retimer, .next = next_retimed};
}

/* ---- A closed loop ---- */

typedef struct {
    HeapLink link;
    HeldRequest *first, *last;
} Client;

typedef struct {
    Arena *arena;
    KvsimSource input;
    Client *clients;
    int64_t client_count;
    bool assigned;
    int64_t sending; /* the client whose requests are coming out */
    HeldRequest *lent;
} ClosedLoop;

static void give_to_client(ClosedLoop *loop, Heap *by_work, Client *client, KvsimRequest *request)
{
    request->think_ns = request->follows ? request->think_ns : 0;
    request->follows = client->last != NULL;
    request->arrival_ns =
        client->last != NULL
            ? time_after(estimated_end_ns(&client->last->request), request->think_ns)
            : 0;
    HeldRequest *held = request_hold(loop->arena, request);
    *(client->last != NULL ? &client->last->next : &client->first) = held;
    client->last = held;
    heap_set(loop->arena, by_work, &client->link,
             (HeapKey){estimated_end_ns(request), client - loop->clients});
}

static bool assign_all(ClosedLoop *loop, KvsimError *error)
{
    Heap by_work = {0};
    Map client_of_session = {0};
    Client *client = loop->clients;
    int64_t count = 0;
    do {
        heap_set(loop->arena, &by_work, &loop->clients[count].link, (HeapKey){0, count});
    } while (++count < loop->client_count);
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&loop->input, &request, error)) == KVSIM_NEXT_REQUEST) {
        if (!request.follows) {
            const MapValue *known = map_find(&client_of_session, request.session);
            client = known != NULL ? known->pointer : OWNER_OF(by_work.items->link, Client, link);
        }
        if (request.session != 0) {
            map_put(loop->arena, &client_of_session, request.session)->pointer = client;
        }
        give_to_client(loop, &by_work, client, &request);
    }
    loop->assigned = true;
    return next == KVSIM_NEXT_END;
}

static KvsimNext next_assigned(void *context, KvsimRequest *request, KvsimError *error)
{
    ClosedLoop *loop = context;
    if (!loop->assigned && !assign_all(loop, error)) {
        return KVSIM_NEXT_ERROR;
    }
    HeldRequest *held = loop->lent != NULL ? loop->lent->next : NULL;
    arena_free(loop->lent);
    while (held == NULL && loop->sending < loop->client_count) {
        held = loop->clients[loop->sending++].first;
    }
    loop->lent = held;
    if (held == NULL) {
        return KVSIM_NEXT_END;
    }
    *request = held->request;
    return KVSIM_NEXT_REQUEST;
}

KvsimSource with_closed_loop(Arena *arena, KvsimSource input, int64_t clients)
{
    ClosedLoop *loop = ARENA_NEW(arena, ClosedLoop);
    *loop = (ClosedLoop){.arena = arena,
                         .input = input,
                         .clients = ARENA_ARRAY(arena, Client, clients),
                         .client_count = clients};
    return (KvsimSource){.context = loop, .next = next_assigned};
}
