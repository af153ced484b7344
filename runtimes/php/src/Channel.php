<?php

declare(strict_types=1);

namespace Effission\Runtime;

/** Typed messages between the server and one worker. The server's end never blocks; the worker's does. */
final class Channel
{
    // To a worker: a request's head, a piece of its body, and the body's end or its caller's leaving.
    public const HEAD = 'H';
    public const BODY = 'B';
    public const COMPLETE = 'C';
    public const ABANDONED = 'A';
    // From a worker: how loading went; a response's bytes; its last bytes, after which the worker is free or gone.
    public const LOADED = 'L';
    public const LOADED_AND_EXIT = 'M';
    public const LOAD_FAILED = 'F';
    public const DATA = 'D';
    public const END = 'E';
    public const END_AND_EXIT = 'X';

    public const READ_BYTES = 262144;

    private string $incoming = '';
    private string $outgoing = '';

    /** @param resource $socket */
    public function __construct(public readonly mixed $socket, bool $blocking)
    {
        stream_set_blocking($socket, $blocking);
        stream_set_timeout($socket, -1);
        stream_set_read_buffer($socket, 0);
    }

    /** False once the other end has gone. */
    public function send(string $type, string $payload = ''): bool
    {
        $this->outgoing .= $type . pack('N', strlen($payload)) . $payload;

        return $this->flush();
    }

    public function flush(): bool
    {
        $written = @fwrite($this->socket, $this->outgoing);
        $this->outgoing = $written === false ? '' : substr($this->outgoing, $written);

        return $written !== false;
    }

    public function unsentBytes(): int
    {
        return strlen($this->outgoing);
    }

    /** Reads once; false once the other end has gone. */
    public function fill(): bool
    {
        $bytes = @fread($this->socket, self::READ_BYTES);
        $this->incoming .= $bytes;

        return $bytes !== false && ($bytes !== '' || !feof($this->socket));
    }

    /** @return array{string, string}|null the type and payload of a message that has arrived whole */
    public function next(): ?array
    {
        $length = strlen($this->incoming) >= 5 ? unpack('N', $this->incoming, 1)[1] : PHP_INT_MAX;
        if (strlen($this->incoming) - 5 < $length) {
            return null;
        }
        $message = [$this->incoming[0], substr($this->incoming, 5, $length)];
        $this->incoming = substr($this->incoming, 5 + $length);

        return $message;
    }
}
