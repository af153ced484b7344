<?php

declare(strict_types=1);

namespace Effission\Runtime;

use Psr\Http\Message\StreamInterface;

/** A body, in memory while it is small. */
final class Stream implements StreamInterface
{
    /** @param resource|null $resource */
    private function __construct(private mixed $resource)
    {
    }

    public static function temporary(string $content = ''): self
    {
        $stream = new self(fopen(is_writable(sys_get_temp_dir()) ? 'php://temp' : 'php://memory', 'r+'));
        $stream->write($content);
        $stream->rewind();

        return $stream;
    }

    public function __toString(): string
    {
        return $this->resource === null ? '' : (string) stream_get_contents($this->resource, null, 0);
    }

    public function close(): void
    {
        $this->resource = null;
    }

    /** @return resource|null */
    public function detach(): mixed
    {
        [$resource, $this->resource] = [$this->resource, null];

        return $resource;
    }

    public function getSize(): ?int
    {
        return $this->resource === null ? null : fstat($this->resource)['size'];
    }

    public function tell(): int
    {
        return (int) ftell($this->open());
    }

    public function eof(): bool
    {
        return $this->resource === null || $this->tell() >= $this->getSize();
    }

    public function isSeekable(): bool
    {
        return $this->resource !== null;
    }

    public function seek(mixed $offset, mixed $whence = SEEK_SET): void
    {
        if (fseek($this->open(), (int) $offset, (int) $whence) !== 0) {
            throw new \RuntimeException("cannot seek to $offset");
        }
    }

    public function rewind(): void
    {
        $this->seek(0);
    }

    public function isWritable(): bool
    {
        return $this->resource !== null;
    }

    public function write(mixed $string): int
    {
        $text = (string) $string;
        if (fwrite($this->open(), $text) !== strlen($text)) {
            throw new \RuntimeException('cannot write the body: is the temporary folder full?');
        }

        return strlen($text);
    }

    public function isReadable(): bool
    {
        return $this->resource !== null;
    }

    public function read(mixed $length): string
    {
        return (string) stream_get_contents($this->open(), (int) $length);
    }

    public function getContents(): string
    {
        return (string) stream_get_contents($this->open());
    }

    public function getMetadata(mixed $key = null): mixed
    {
        $metadata = $this->resource === null ? [] : stream_get_meta_data($this->resource);

        return $key === null ? $metadata : $metadata[$key] ?? null;
    }

    /** @return resource */
    private function open(): mixed
    {
        return $this->resource ?? throw new \RuntimeException('the stream is closed');
    }
}
