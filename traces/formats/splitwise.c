/* The traces that splitwise-sim replays. */
#include "traces/reading/scalars.h"

#define FIELD_REQUEST_TYPE OWN_FIELD(0)

enum {
    LLM_REQUEST = 2
};

static const Column columns[] = {
    {FIELD_ARRIVAL, "arrival_timestamp", SECONDS}, {FIELD_PROMPT, "prompt_size", NO_UNIT},
    {FIELD_OUTPUT, "token_size", NO_UNIT},         {FIELD_TENANT, "application_id", NO_UNIT},
    {FIELD_REQUEST_TYPE, "request_type", NO_UNIT},
};

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    (void)row;
    int64_t type = LLM_REQUEST;
    return read_integer(reader, FIELD_REQUEST_TYPE, 0, INT32_MAX, &type, error) &&
           (type == LLM_REQUEST ||
            field_fail(reader, FIELD_REQUEST_TYPE, error, "is not 2, which is an LLM request"));
}

const Format format_splitwise = {
    .info = {"splitwise", "splitwise-sim's traces (CSV)", true},
    .signature = "prompt_size",
    COLUMNS(columns),
    .adjust = adjust,
};
