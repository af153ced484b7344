<?php

declare(strict_types=1);

namespace Effission\Runtime;

/**
 * Finds HTTP/1.1 requests in a connection's bytes, as they come.
 *
 * @phpstan-type Head array{method: string, target: string, version: string, headers: list<array{string, string}>,
 *     keepAlive: bool, expectsContinue: bool, peer?: string}
 */
final class RequestReader
{
    public const HEAD_BYTES_MAX = 131072;
    public const TOKEN = '[\w!#$%&\'*+.^`|~-]+';

    public string $buffer = '';
    /** The bytes left of the body, or of its present chunk. */
    private int $left = 0;
    /** The line of a chunked body that follows those bytes: its "size", a chunk's "end", or a "trailer". */
    private ?string $nextLine = null;

    /** @return Head|null null until it has all arrived */
    public function head(): ?array
    {
        $end = strpos($this->buffer, "\r\n\r\n");
        if (($end === false ? strlen($this->buffer) : $end) > self::HEAD_BYTES_MAX) {
            throw new HttpError("the request's headers are too large", 431);
        }
        if ($end === false) {
            return null;
        }
        $lines = explode("\r\n", $this->take($end + 4), -2);
        if (preg_match('{^(' . self::TOKEN . ') ([^ ]+) HTTP/(1\.[01])$}D', array_shift($lines), $start) !== 1) {
            throw new HttpError('the request line is malformed', 400);
        }
        $headers = [];
        $values = [];
        foreach ($lines as $line) {
            if (preg_match('{^(' . self::TOKEN . '):([^\r\n\0]*)$}D', $line, $field) !== 1) {
                throw new HttpError('a header is malformed', 400);
            }
            $headers[] = [$field[1], trim($field[2], " \t")];
            $values[strtolower($field[1])][] = strtolower(trim($field[2], " \t"));
        }
        $this->expectBody($values['content-length'] ?? null, $values['transfer-encoding'] ?? null);

        return [
            'method' => $start[1],
            'target' => $start[2],
            'version' => $start[3],
            'headers' => $headers,
            'keepAlive' => $start[3] === '1.1' && !preg_grep('/\bclose\b/', $values['connection'] ?? []),
            'expectsContinue' => ($values['expect'] ?? null) === ['100-continue'],
        ];
    }

    /** The part of the body that has arrived since the last call. */
    public function body(): string
    {
        $body = '';
        do {
            $piece = $this->take($this->left);
            $this->left -= strlen($piece);
            $body .= $piece;
        } while ($this->left === 0 && $this->nextLine !== null && $this->readChunkLine());

        return $body;
    }

    public function bodyEnded(): bool
    {
        return $this->left === 0 && $this->nextLine === null;
    }

    /**
     * @param list<string>|null $lengths
     * @param list<string>|null $encodings
     */
    private function expectBody(?array $lengths, ?array $encodings): void
    {
        if ($encodings === null && preg_match('/^\d{1,18}$/D', implode(',', $lengths ?? ['0'])) === 1) {
            $this->left = (int) ($lengths[0] ?? 0);
        } elseif ($encodings === ['chunked'] && $lengths === null) {
            $this->nextLine = 'size';
        } else {
            throw new HttpError("the length of the request's body is unclear", 400);
        }
    }

    private function readChunkLine(): bool
    {
        $end = strpos($this->buffer, "\r\n");
        if ($end === false && strlen($this->buffer) <= self::HEAD_BYTES_MAX) {
            return false;
        }
        $line = $end === false ? null : substr($this->take($end + 2), 0, -2);
        if ($this->nextLine === 'trailer' && $line !== null) {
            $this->nextLine = $line === '' ? null : 'trailer';
        } elseif ($this->nextLine === 'end' && $line === '') {
            $this->nextLine = 'size';
        } elseif ($this->nextLine === 'size' && preg_match('/^([0-9a-f]{1,15})[ \t]*(;|$)/iD', $line ?? '', $size)) {
            $this->left = (int) hexdec($size[1]);
            $this->nextLine = $this->left === 0 ? 'trailer' : 'end';
        } else {
            throw new HttpError("the request's body has a bad chunk", 400);
        }

        return true;
    }

    private function take(int $count): string
    {
        $taken = substr($this->buffer, 0, $count);
        $this->buffer = substr($this->buffer, strlen($taken));

        return $taken;
    }
}
