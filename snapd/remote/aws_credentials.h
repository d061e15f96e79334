/* The key that signs requests, from the first of the places where the AWS CLI looks for one. */
#pragma once

#include "snapd/remote/aws_profile.h"
#include "snapd/remote/remote.h"

struct aws_credentials {
    struct buf key_id, secret, token; /* empty for anonymous requests */
};

/* May run a program of the user's, which ends if the remote's transfer is cancelled. */
int aws_credentials_read(struct remote *remote, const struct caller *caller,
                         const struct aws_profile *profile, struct aws_credentials *out);
