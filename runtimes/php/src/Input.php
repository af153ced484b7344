<?php

declare(strict_types=1);

namespace Effission\Runtime;

/**
 * Makes `php://input` the request's body, which on the command line it is not. PHP can replace only all of `php://`,
 * so the other names are passed on to its own streams. Those then give `fread` at most 8 KiB at a time, which is why
 * this is in place only for a call with a body, to a function that names `php://input`.
 */
final class Input
{
    public const URL = 'php://input';
    /** PHP's STREAM_OPEN_FOR_INCLUDE, which has no constant. */
    private const FOR_INCLUDE = 128;

    private static ?Stream $body = null;

    /** @var resource|null set by PHP */
    public mixed $context;
    /** @var resource */
    private mixed $inner;

    /** Null gives `php://` back to PHP. */
    public static function serve(?Stream $body): void
    {
        if (self::$body !== null) {
            stream_wrapper_restore('php');
        }
        self::$body = $body;
        if ($body !== null) {
            stream_wrapper_unregister('php');
            stream_wrapper_register('php', self::class);
        }
    }

    public function stream_open(string $url, string $mode, int $options): bool
    {
        // As under a web server, what a caller sends cannot be included as code.
        if ($options & self::FOR_INCLUDE) {
            return false;
        }
        $body = self::$body;
        self::serve(null);
        try {
            $this->inner = strcasecmp($url, self::URL) === 0 ? $body->copy()->detach() : @fopen($url, $mode);
        } finally {
            self::serve($body);
        }

        return $this->inner !== false;
    }

    public function stream_read(int $count): string|false
    {
        return fread($this->inner, $count);
    }

    public function stream_write(string $bytes): int
    {
        return (int) fwrite($this->inner, $bytes);
    }

    public function stream_eof(): bool
    {
        return feof($this->inner);
    }

    public function stream_seek(int $offset, int $whence): bool
    {
        return @fseek($this->inner, $offset, $whence) === 0;
    }

    public function stream_tell(): int
    {
        return (int) ftell($this->inner);
    }

    public function stream_flush(): bool
    {
        return fflush($this->inner);
    }

    public function stream_truncate(int $size): bool
    {
        return ftruncate($this->inner, $size);
    }

    public function stream_lock(int $operation): bool
    {
        return $operation === 0 || flock($this->inner, $operation);
    }

    /** @return array<int|string, int>|false */
    public function stream_stat(): array|false
    {
        return fstat($this->inner);
    }

    /** @return resource */
    public function stream_cast(): mixed
    {
        return $this->inner;
    }

    public function stream_set_option(): bool
    {
        return false;
    }

    public function url_stat(): bool
    {
        return false;
    }
}
