<?php

declare(strict_types=1);

namespace Effission\Runtime;

use Psr\Http\Message\StreamInterface;
use Psr\Http\Message\UploadedFileInterface;

final class UploadedFile implements UploadedFileInterface
{
    private ?Stream $stream = null;

    public function __construct(
        private readonly string $content,
        private readonly string $filename,
        private readonly ?string $mediaType,
    ) {
    }

    public function getStream(): StreamInterface
    {
        return $this->stream ??= Stream::temporary($this->content);
    }

    public function moveTo(mixed $targetPath): void
    {
        if (@file_put_contents($targetPath, $this->content) === false) {
            throw new \RuntimeException("cannot write $targetPath");
        }
    }

    public function getSize(): int
    {
        return strlen($this->content);
    }

    public function getError(): int
    {
        return $this->filename === '' && $this->content === '' ? UPLOAD_ERR_NO_FILE : UPLOAD_ERR_OK;
    }

    public function getClientFilename(): string
    {
        return $this->filename;
    }

    public function getClientMediaType(): ?string
    {
        return $this->mediaType;
    }
}
