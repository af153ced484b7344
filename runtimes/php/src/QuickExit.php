<?php

declare(strict_types=1);

namespace Effission\Runtime;

/**
 * Ends a worker once its request has been cleaned up, but before PHP unloads its extensions, which costs several
 * times what a short script does. PHP closes streams newest first, after destructors and sessions; so this one, which
 * is opened before the function's code runs, is closed after all of the function's files have been.
 */
final class QuickExit
{
    /** @var resource|null set by PHP */
    public mixed $context;
    /** @var resource|false */
    private static mixed $stream;
    private static int $pid;

    public static function arm(): void
    {
        self::$pid = posix_getpid();
        stream_wrapper_register('effission-exit', self::class);
        self::$stream = fopen('effission-exit://', 'r');
    }

    public function stream_open(): bool
    {
        return true;
    }

    public function stream_close(): void
    {
        // A process that the function forks has an exit status that the function may read.
        if (posix_getpid() === self::$pid) {
            posix_kill(self::$pid, SIGKILL);
        }
    }
}
