<?php

declare(strict_types=1);

namespace Effission\Runtime;

use Psr\Http\Message\MessageInterface;
use Psr\Http\Message\StreamInterface;

/** What requests and responses share. */
abstract class Message implements MessageInterface
{
    /** @var array<string, array{string, list<string>}> the name as written and the values, by lower-case name */
    protected array $headers = [];
    protected string $version = '1.1';
    protected StreamInterface $body;

    public function getProtocolVersion(): string
    {
        return $this->version;
    }

    public function withProtocolVersion(mixed $version): static
    {
        return $this->with('version', $version);
    }

    /** @return array<string, list<string>> */
    public function getHeaders(): array
    {
        return array_column($this->headers, 1, 0);
    }

    public function hasHeader(mixed $name): bool
    {
        return isset($this->headers[strtolower($name)]);
    }

    /** @return list<string> */
    public function getHeader(mixed $name): array
    {
        return $this->headers[strtolower($name)][1] ?? [];
    }

    public function getHeaderLine(mixed $name): string
    {
        return implode(', ', $this->getHeader($name));
    }

    public function withHeader(mixed $name, mixed $value): static
    {
        $values = array_map('strval', is_array($value) ? array_values($value) : [$value]);
        Wire::checkHeader($name, implode('', $values));

        return $this->with('headers', array_replace($this->headers, [strtolower($name) => [$name, $values]]));
    }

    public function withAddedHeader(mixed $name, mixed $value): static
    {
        return $this->withHeader($name, [...$this->getHeader($name), ...(is_array($value) ? $value : [$value])]);
    }

    public function withoutHeader(mixed $name): static
    {
        return $this->with('headers', array_diff_key($this->headers, [strtolower($name) => true]));
    }

    public function getBody(): StreamInterface
    {
        return $this->body;
    }

    public function withBody(mixed $body): static
    {
        return $this->with('body', $body);
    }

    protected function with(string $property, mixed $value): static
    {
        $copy = clone $this;
        $copy->$property = $value;

        return $copy;
    }
}
