/* Qwen-Bailian usage traces. An id stands only for its own 16 tokens, which is safe here because
 * segments are compared from the start of the prompt. */
#include "traces/reading/scalars.h"

#define FIELD_CHAT OWN_FIELD(0)
#define FIELD_PARENT OWN_FIELD(1)

static const Column columns[] = {
    {FIELD_ARRIVAL, "timestamp", SECONDS},
    {FIELD_PROMPT, "input_length", NO_UNIT},
    {FIELD_OUTPUT, "output_length", NO_UNIT},
    {FIELD_HASH_IDS, "hash_ids", NO_UNIT},
    {FIELD_KIND, "type", NO_UNIT},
    {FIELD_CHAT, "chat_id", NO_UNIT},
    {FIELD_PARENT, "parent_chat_id", NO_UNIT},
};

/* `chat_id` names one request, so a conversation goes by that of its first. */
static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    (void)error;
    Map *sessions = reader_state(reader, sizeof(Map));
    const uint64_t chat = read_name(reader, FIELD_CHAT);
    const Value *named = reader_value(reader, FIELD_PARENT);
    const uint64_t parent =
        named != NULL && named->text[0] != '-' ? read_name(reader, FIELD_PARENT) : 0;
    const MapValue *earlier = map_find(sessions, parent);
    row->session = earlier != NULL ? (uint64_t)earlier->number : parent;
    if (parent == 0) {
        row->session = chat;
    } else {
        map_put(reader->arena, sessions, chat)->number = (int64_t)row->session;
    }
    return true;
}

const Format format_bailian = {
    .info = {"bailian", "Qwen-Bailian usage traces (JSON Lines)", true},
    .signature = "chat_id+input_length",
    COLUMNS(columns),
    .hash_block_size = 16,
    .adjust = adjust,
};
