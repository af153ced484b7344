<?php

declare(strict_types=1);

namespace Effission\Runtime;

/** A refusal: the code is its status, and the message its body. */
final class HttpError extends \RuntimeException
{
}
