/* Numbers as people type them: 1.2e3, 10%, 80GiB, 500ms. For option values, and for the parts of
 * values such as dram:512GiB or ttft_s.p95<=500ms. */
#ifndef SCENARIOS_PARSE_QUANTITY_H
#define SCENARIOS_PARSE_QUANTITY_H

#include "scenarios/parse/options.h"

/* `type` is INTEGER, NUMBER, SHARE, BYTES or TIME. Gives a finite number in bytes or seconds, which
 * JSON carries exactly. The caller checks the range, the sign included. */
bool quantity_parse(OptionType type, const char *text, double *value, KvsimError *error);

/* A count of tokens as vLLM takes it, where 32k is 32,000 and 32K is 32,768. */
bool quantity_parse_tokens(const char *text, double *value, KvsimError *error);

#endif
