#pragma once

#include "snapd/service/call.h"

int handle_run(struct call *call);
