<?php

declare(strict_types=1);

namespace Effission\Runtime;

use Psr\Http\Message\UriInterface;

final class Uri implements UriInterface
{
    private string $scheme = 'http';
    private string $userInfo = '';
    private string $fragment = '';

    public function __construct(private string $host, private ?int $port, private string $path, private string $query)
    {
    }

    public function __toString(): string
    {
        $authority = $this->getAuthority();

        return ($this->scheme === '' ? '' : "$this->scheme:")
            . ($authority === '' ? $this->path : "//$authority" . preg_replace('{^(?=[^/])}', '/', $this->path))
            . ($this->query === '' ? '' : "?$this->query")
            . ($this->fragment === '' ? '' : "#$this->fragment");
    }

    public function getAuthority(): string
    {
        $port = $this->getPort() === null ? '' : ":$this->port";

        return $this->host === '' ? '' : ($this->userInfo === '' ? '' : "$this->userInfo@") . $this->host . $port;
    }

    public function getScheme(): string
    {
        return $this->scheme;
    }

    public function withScheme(mixed $scheme): static
    {
        return $this->with('scheme', strtolower($scheme));
    }

    public function getUserInfo(): string
    {
        return $this->userInfo;
    }

    public function withUserInfo(mixed $user, mixed $password = null): static
    {
        return $this->with('userInfo', $user === '' || (string) $password === '' ? $user : "$user:$password");
    }

    public function getHost(): string
    {
        return $this->host;
    }

    public function withHost(mixed $host): static
    {
        return $this->with('host', strtolower($host));
    }

    public function getPort(): ?int
    {
        return $this->port === (['http' => 80, 'https' => 443][$this->scheme] ?? null) ? null : $this->port;
    }

    public function withPort(mixed $port): static
    {
        return $this->with('port', $port);
    }

    public function getPath(): string
    {
        return $this->path;
    }

    public function withPath(mixed $path): static
    {
        return $this->with('path', $path);
    }

    public function getQuery(): string
    {
        return $this->query;
    }

    public function withQuery(mixed $query): static
    {
        return $this->with('query', $query);
    }

    public function getFragment(): string
    {
        return $this->fragment;
    }

    public function withFragment(mixed $fragment): static
    {
        return $this->with('fragment', $fragment);
    }

    private function with(string $property, mixed $value): static
    {
        $copy = clone $this;
        $copy->$property = $value;

        return $copy;
    }
}
