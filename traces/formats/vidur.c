/* Vidur's processed traces, with times or as lengths alone. */
#include "traces/reading/format.h"

static const Column columns[] = {
    {FIELD_ARRIVAL, "arrived_at", SECONDS},
    {FIELD_PROMPT, "num_prefill_tokens", NO_UNIT},
    {FIELD_OUTPUT, "num_decode_tokens", NO_UNIT},
};

const Format format_vidur = {
    .info = {"vidur", "Vidur's traces, with or without times (CSV)", true},
    .signature = "num_prefill_tokens|num_decode_tokens",
    COLUMNS(columns),
};
