#include "sim/metrics/sessions.h"

enum {
    GENERATION_SESSIONS = 1 << 15
};

typedef struct {
    int64_t start_ns, end_ns;
    bool left_out;
    bool continues; /* its next turn is known, and has not ended */
} OpenSession;

static void close_older(Arena *arena, SessionLog *log)
{
    for (size_t i = 0; i < log->older.capacity; i++) {
        OpenSession *session = log->older.slots[i].used ? log->older.slots[i].value.pointer : NULL;
        if (session == NULL) {
            continue;
        }
        if (!session->left_out && !session->continues) {
            sample_add(arena, log->duration_ns, session->end_ns - session->start_ns);
        }
        slab_give(&log->open, session);
    }
    arena_free(log->older.slots);
    log->older = log->recent;
    log->recent = (Map){0};
}

static OpenSession *reopen_or_start(SessionLog *log, const KvsimOutcome *outcome)
{
    MapValue *older = map_find(&log->older, outcome->session);
    OpenSession *session = older != NULL ? older->pointer : slab_take(&log->open);
    if (older != NULL) {
        older->pointer = NULL;
    } else {
        *session = (OpenSession){.start_ns = outcome->arrival_ns};
    }
    return session;
}

int64_t session_log_add(Arena *arena, SessionLog *log, const KvsimOutcome *outcome)
{
    if (log->duration_ns == NULL) {
        log->duration_ns = ARENA_NEW(arena, Sample);
        log->open = slab_of(arena, sizeof(OpenSession));
    }
    if (log->recent.count == GENERATION_SESSIONS && !log->keeps_all) {
        close_older(arena, log);
    }
    MapValue *slot = map_put(arena, &log->recent, outcome->session);
    if (slot->pointer == NULL) {
        slot->pointer = reopen_or_start(log, outcome);
    }
    OpenSession *session = slot->pointer;
    const int64_t think_ns = session->continues ? MAX(0, outcome->arrival_ns - session->end_ns) : 0;
    session->start_ns = MIN(session->start_ns, outcome->arrival_ns);
    session->end_ns = outcome->finish_ns;
    session->left_out |= outcome->warmup || outcome->end != KVSIM_COMPLETED;
    session->continues = outcome->session_continues;
    return think_ns;
}

KvsimSessionResult session_log_summarize(Arena *arena, SessionLog *log)
{
    if (log->duration_ns == NULL) {
        return (KvsimSessionResult){0};
    }
    close_older(arena, log);
    close_older(arena, log);
    return (KvsimSessionResult){.completed = sample_histogram(log->duration_ns)->count,
                                .duration_s = sample_summary(arena, log->duration_ns, 1e9)};
}
