<?php

declare(strict_types=1);

namespace Effission\Runtime;

/**
 * Frames one HTTP/1.1 response.
 *
 * @phpstan-import-type Head from RequestReader
 */
final class Wire
{
    public const REASONS = [
        200 => 'OK', 201 => 'Created', 202 => 'Accepted', 204 => 'No Content', 301 => 'Moved Permanently',
        302 => 'Found', 303 => 'See Other', 304 => 'Not Modified', 307 => 'Temporary Redirect',
        308 => 'Permanent Redirect', 400 => 'Bad Request', 401 => 'Unauthorized', 403 => 'Forbidden',
        404 => 'Not Found', 405 => 'Method Not Allowed', 409 => 'Conflict', 422 => 'Unprocessable Content',
        429 => 'Too Many Requests', 500 => 'Internal Server Error', 502 => 'Bad Gateway',
        503 => 'Service Unavailable',
    ];

    private const FRAMING = ['connection', 'content-length', 'keep-alive', 'transfer-encoding'];

    private bool $chunked = false;
    private bool $bodiless = false;

    /** @param Head|null $request null for one that could not be read */
    public function __construct(private readonly ?array $request)
    {
    }

    /** A whole response. */
    public function text(int $status, string $text): string
    {
        $head = $this->head($status, [['Content-Type', 'text/plain; charset=utf-8']], strlen($text));

        return $head . $this->data($text);
    }

    /**
     * @param list<array{string, string}> $headers
     * @param int|null $length null for a streamed body
     */
    public function head(int $status, array $headers, ?int $length): string
    {
        $head = "HTTP/1.1 $status " . (self::REASONS[$status] ?? '') . "\r\n";
        foreach ($headers as [$name, $value]) {
            $head .= in_array(strtolower($name), self::FRAMING, true) ? '' : "$name: $value\r\n";
        }
        $empty = $status === 204 || $status === 304;
        $this->bodiless = $empty || ($this->request['method'] ?? '') === 'HEAD';
        $this->chunked = $length === null && !$this->bodiless && ($this->request['version'] ?? '') === '1.1';

        return $head
            . ($length === null || $empty ? '' : "Content-Length: $length\r\n")
            . ($this->chunked ? "Transfer-Encoding: chunked\r\n" : '')
            . (($this->request['keepAlive'] ?? false) ? "\r\n" : "Connection: close\r\n\r\n");
    }

    public function data(string $bytes): string
    {
        if ($this->bodiless || $bytes === '') {
            return '';
        }

        return $this->chunked ? dechex(strlen($bytes)) . "\r\n$bytes\r\n" : $bytes;
    }

    public function end(): string
    {
        return $this->chunked ? "0\r\n\r\n" : '';
    }

    /** True once the head has gone out and nothing can follow it. */
    public function isBodiless(): bool
    {
        return $this->bodiless;
    }

    /** @throws \InvalidArgumentException for a header that would break out of its line */
    public static function checkHeader(string $name, string $value): void
    {
        if (preg_match('{^' . RequestReader::TOKEN . '$}D', $name) !== 1 || strpbrk($value, "\r\n\0") !== false) {
            throw new \InvalidArgumentException('not a valid header: ' . json_encode("$name: $value"));
        }
    }
}
