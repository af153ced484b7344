<?php

declare(strict_types=1);

namespace Effission\Runtime;

/**
 * A caller's connection, and the request on it. Nothing here blocks.
 *
 * @phpstan-import-type Head from RequestReader
 */
final class Connection
{
    /** Past this much unsent data, whatever feeds it is no longer read. */
    public const BACKLOG_BYTES = 262144;

    /** @var Head|null the request that is being answered */
    public ?array $head = null;
    public ?WorkerProcess $worker = null;
    public readonly RequestReader $reader;
    /** The body of a load request, which the server reads itself. */
    public string $body = '';
    /** The caller will send no more, though it may still read. */
    public bool $inputEnded = false;
    /** The connection closes once its output is sent. */
    public bool $closing = false;
    public readonly string $peer;
    private string $output = '';

    /** @param resource $socket */
    public function __construct(public readonly mixed $socket, string $address)
    {
        stream_set_blocking($socket, false);
        stream_set_read_buffer($socket, 0);
        $this->reader = new RequestReader();
        $this->peer = (string) preg_replace('/^\[(::ffff:)?|\]?:\d+$/', '', $address);
    }

    public function wantsInput(): bool
    {
        return !$this->inputEnded && !$this->closing && strlen($this->reader->buffer) < self::BACKLOG_BYTES;
    }

    public function unsentBytes(): int
    {
        return strlen($this->output);
    }

    public function receive(): void
    {
        $bytes = @fread($this->socket, Channel::READ_BYTES);
        $this->reader->buffer .= $bytes;
        $this->inputEnded = $bytes === false || ($bytes === '' && feof($this->socket));
    }

    /** Also sends what an earlier call could not. */
    public function send(string $bytes = ''): void
    {
        $this->output .= $bytes;
        $written = @fwrite($this->socket, $this->output);
        $this->output = $written === false ? '' : substr($this->output, $written);
        $this->closing = $this->closing || $written === false;
    }

    /** Sends a response's last bytes, and makes ready for the next request. */
    public function finish(string $bytes): void
    {
        $this->closing = $this->closing || !($this->head['keepAlive'] ?? false) || !$this->reader->bodyEnded();
        [$this->head, $this->worker, $this->body] = [null, null, ''];
        $this->send($bytes);
    }

    public function answer(int $status, string $text): void
    {
        $this->finish((new Wire($this->reader->bodyEnded() ? $this->head : null))->text($status, $text));
    }
}
