#include "traces/identity.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "traces/trace.h"

enum {
    MAX_FORKS = 64, /* then a conversation's outputs go unnamed, which bounds its segments */
    SWEEP_CONVERSATIONS = 1 << 15
};

/* A conversation's last turn: `base`, and then the segment `id`. */
typedef struct {
    uint64_t id;
    KvsimSegment *base;
    uint64_t *hash_ids; /* of its whole blocks, where rows are whole prompts */
    int32_t base_count, hash_id_count;
    int32_t prompt_tokens, named_tokens;
    int32_t forks;
    bool recent;    /* it has had a turn since the last sweep */
    bool derivable; /* its next turn, if that extends it, has the same segments as a first turn */
    bool prefixed;  /* `base` starts with a named prefix */
} Conversation;

uint64_t trace_session_segment_id(uint64_t session)
{
    return hash_chain(UINT64_C(0x73657373696f6e), session);
}

static int32_t covered_tokens(const Identity *identity)
{
    const size_t count = identity->segments.count;
    return count > 0 ? identity->segments.items[count - 1].end_token : 0;
}

static void add_segment(Identity *identity, uint64_t id, int32_t end_token)
{
    if (end_token > covered_tokens(identity)) {
        VECTOR_PUSH(identity->arena, &identity->segments, (KvsimSegment){id, end_token});
    }
}

static int32_t block_size_of(const Identity *identity, const Row *row)
{
    return row->hash_block_size != 0 ? row->hash_block_size : identity->rules.hash_block_size;
}

/* Adds the ids from number `first` on, each for `block_size` of the first `tokens`. */
static void add_ids(Identity *identity, const Row *row, size_t first, int64_t block_size,
                    int64_t tokens)
{
    const size_t count = MIN(row->id_count, (size_t)ceil_div(tokens, block_size));
    VECTOR_RESERVE(identity->arena, &identity->segments, identity->segments.count + count);
    KvsimSegment *segment = identity->segments.items + identity->segments.count;
    for (size_t i = first; i < count; i++) {
        *segment++ =
            (KvsimSegment){row->ids[i], (int32_t)MIN((int64_t)(i + 1) * block_size, tokens)};
    }
    identity->segments.count = (size_t)(segment - identity->segments.items);
}

/* What the row says by itself. */
static void add_own(Identity *identity, const Row *row)
{
    switch (row->id_kind) {
    case ROW_NO_IDS:
        add_segment(identity, row->prefix_id, row->prefix_tokens);
        break;
    case ROW_HASH_IDS:
        add_ids(identity, row, 0, block_size_of(identity, row), row->prompt_tokens);
        break;
    case ROW_TOKEN_IDS:
        add_ids(identity, row, 0, 1, (int64_t)row->prompt_tokens + row->output_tokens);
        break;
    case ROW_SEGMENTS:
        for (size_t i = 0; i < row->id_count / 2; i++) {
            add_segment(identity, row->ids[i], (int32_t)row->ids[row->id_count / 2 + i]);
        }
        break;
    }
}

/* Adds the first `tokens` of the last turn. */
static void add_history(Identity *identity, const Conversation *last, int32_t tokens)
{
    for (int32_t i = 0; i < last->base_count; i++) {
        add_segment(identity, last->base[i].id, MIN(last->base[i].end_token, tokens));
    }
    add_segment(identity, last->id, tokens);
}

/* Makes the segments so far the conversation's base, under a new growing segment. */
static void rebase(Identity *identity, Conversation *conversation, const Row *row)
{
    const size_t count = identity->segments.count;
    if (count > 0) {
        conversation->base =
            arena_resize(identity->arena, conversation->base, count, sizeof(KvsimSegment));
        memcpy(conversation->base, identity->segments.items, count * sizeof(KvsimSegment));
    }
    conversation->base_count = (int32_t)count;
    conversation->id = conversation->id == 0 ? trace_session_segment_id(row->session)
                                             : hash_chain(conversation->id, row->session);
    conversation->prefixed = row->id_kind == ROW_NO_IDS && row->prefix_tokens > 0;
}

/* How many of the last turn's whole blocks the row starts with. */
static int32_t shared_ids(const Conversation *last, const Row *row)
{
    int32_t count = 0;
    while (count < last->hash_id_count && (size_t)count < row->id_count &&
           last->hash_ids[count] == row->ids[count]) {
        count++;
    }
    return count;
}

/* Whether a whole prompt can begin with all of the last turn's. */
static bool keeps_prompt(const Conversation *last, const Row *row)
{
    if (row->id_kind == ROW_HASH_IDS) {
        return row->prompt_tokens >= last->prompt_tokens &&
               shared_ids(last, row) == last->hash_id_count;
    }
    const bool same_prefix =
        row->prefix_tokens == 0 || (last->prefixed && last->base[0].id == row->prefix_id &&
                                    last->base[0].end_token == row->prefix_tokens);
    return row->prompt_tokens >= last->prompt_tokens && same_prefix;
}

/* Starts a whole prompt that does not extend the last turn. */
static void add_shortened(Identity *identity, Conversation *last, const Row *row)
{
    identity->counts.shortened_turns++;
    if (row->id_kind == ROW_HASH_IDS) {
        const int32_t block_size = block_size_of(identity, row);
        const int32_t shared = MIN(shared_ids(last, row), row->prompt_tokens / block_size);
        add_history(identity, last, shared * block_size);
        add_ids(identity, row, (size_t)shared, block_size, row->prompt_tokens);
    } else if (keeps_prompt(last, row)) {
        add_history(identity, last, last->prompt_tokens);
        last->forks++;
    } else {
        add_own(identity, row);
        last->forks = 0;
    }
}

static void keep_hash_ids(Identity *identity, Conversation *conversation, const Row *row)
{
    const size_t count =
        row->id_kind == ROW_HASH_IDS && !identity->rules.increments
            ? MIN(row->id_count, (size_t)(row->prompt_tokens / block_size_of(identity, row)))
            : 0;
    if (count > 0) {
        conversation->hash_ids =
            arena_resize(identity->arena, conversation->hash_ids, count, sizeof(uint64_t));
        memcpy(conversation->hash_ids, row->ids, count * sizeof(uint64_t));
    }
    conversation->hash_id_count = (int32_t)count;
}

/* Forgets the derivable conversations that have been quiet since the last sweep, so that memory
 * does not follow a long trace. All that is lost is the chance to see that their next turn is
 * shorter. */
static void sweep(Identity *identity)
{
    const Map old = identity->conversations;
    size_t lasting = 0;
    identity->conversations = (Map){0};
    for (size_t i = 0; i < old.capacity; i++) {
        Conversation *conversation = old.slots[i].used ? old.slots[i].value.pointer : NULL;
        if (conversation != NULL && (conversation->recent || !conversation->derivable)) {
            map_put(identity->arena, &identity->conversations, old.slots[i].key)->pointer =
                conversation;
            conversation->recent = false;
            lasting += !conversation->derivable;
        } else if (conversation != NULL) {
            arena_free(conversation->base);
            arena_free(conversation->hash_ids);
            arena_free(conversation);
        }
    }
    arena_free(old.slots);
    identity->swept_count = identity->conversations.count + lasting;
}

static Conversation *find_conversation(Identity *identity, uint64_t session)
{
    if (identity->conversations.count >= identity->swept_count + SWEEP_CONVERSATIONS) {
        sweep(identity);
    }
    MapValue *slot = map_put(identity->arena, &identity->conversations, session);
    if (slot->pointer == NULL) {
        slot->pointer = ARENA_NEW(identity->arena, Conversation);
    }
    Conversation *conversation = slot->pointer;
    conversation->recent = true;
    return conversation;
}

static bool add_turn(Identity *identity, const Row *row, KvsimRequest *request, KvsimError *error)
{
    Conversation *turn = find_conversation(identity, row->session);
    const bool first = turn->id == 0 || row->restarts;
    request->prompt_tokens += identity->rules.increments && !first ? turn->named_tokens : 0;
    if (request->prompt_tokens > KVSIM_MAX_TOKENS) {
        return FAIL(error,
                    "request %lld: as increments, its conversation passes the limit of %d tokens; "
                    "if each row is a whole prompt, use --turns whole",
                    (long long)row->id + 1, KVSIM_MAX_TOKENS);
    }
    if (first) {
        add_own(identity, row);
        rebase(identity, turn, row);
    } else if (identity->rules.increments ||
               (row->prompt_tokens >= turn->named_tokens && keeps_prompt(turn, row))) {
        identity->counts.extended_turns++;
        add_history(identity, turn,
                    turn->base_count > 0 ? turn->base[turn->base_count - 1].end_token : 0);
    } else {
        add_shortened(identity, turn, row);
        rebase(identity, turn, row);
    }
    turn->prompt_tokens = request->prompt_tokens;
    turn->named_tokens = turn->prompt_tokens + (turn->forks < MAX_FORKS ? row->output_tokens : 0);
    add_segment(identity, turn->id, turn->named_tokens);
    keep_hash_ids(identity, turn, row);
    turn->derivable = !identity->rules.increments && row->id_kind == ROW_NO_IDS &&
                      turn->id == trace_session_segment_id(row->session) &&
                      turn->base_count == (row->prefix_tokens > 0);
    return true;
}

static bool is_turn(const Identity *identity, const Row *row)
{
    if (row->session == 0 || row->stands_alone || row->id_kind == ROW_SEGMENTS) {
        return false;
    }
    if (identity->rules.increments) {
        return true;
    }
    /* A whole prompt that failed left nothing in the cache, and its retry extends the turn before.
     */
    return !row_failed(row) &&
           (row->id_kind == ROW_NO_IDS ||
            (row->id_kind == ROW_HASH_IDS && identity->rules.hashed_turns_extend));
}

bool identity_resolve(Identity *identity, const Row *row, KvsimRequest *request, KvsimError *error)
{
    if (row->id_kind == ROW_HASH_IDS) {
        const int64_t block_size = block_size_of(identity, row);
        const int64_t id_tokens = (int64_t)row->id_count * block_size;
        identity->counts.too_few_ids += id_tokens + block_size <= row->prompt_tokens;
        identity->counts.too_many_ids += id_tokens - block_size >= row->prompt_tokens;
    }
    identity->segments.count = 0;
    request->prompt_tokens = row->prompt_tokens;
    if (is_turn(identity, row)) {
        if (!add_turn(identity, row, request, error)) {
            return false;
        }
    } else if (row->id_count > 0 || row->prefix_tokens > 0) {
        add_own(identity, row);
    }
    request->segments = identity->segments.items;
    request->segment_count = (int32_t)identity->segments.count;
    return true;
}
