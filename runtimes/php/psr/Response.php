<?php

declare(strict_types=1);

namespace Effission\Runtime;

use Psr\Http\Message\ResponseInterface;

final class Response extends Message implements ResponseInterface
{
    protected int $status = 200;
    protected string $reason = '';

    public function __construct()
    {
        $this->body = Stream::temporary();
    }

    public function getStatusCode(): int
    {
        return $this->status;
    }

    public function withStatus(mixed $code, mixed $reasonPhrase = ''): static
    {
        if ((int) $code < 200 || (int) $code > 599) {
            throw new \InvalidArgumentException("$code is not the status of a response");
        }

        return $this->with('status', (int) $code)->with('reason', $reasonPhrase);
    }

    public function getReasonPhrase(): string
    {
        return $this->reason ?: Wire::REASONS[$this->status] ?? '';
    }
}
